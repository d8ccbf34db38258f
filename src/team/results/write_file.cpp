#include "shardwork/files.hpp"
#include "team/shared_file.hpp"
#include "team/team.hpp"

namespace shardwork {

void write_file(const std::filesystem::path& path, const std::vector<std::span<const std::byte>>& sections,
                const std::shared_ptr<Ranks>& ranks) {
  Team({"cpu", 1, 0, ranks, nullptr}).run([&](Communicator& team) {
    std::vector<FilePart> parts;
    i64 section_start = 0;
    for (const std::span<const std::byte> section : sections) {
      const std::vector<i64> starts = team.offsets(std::ssize(section));
      parts.push_back(
          {section_start + starts[team.rank()], section.data(), std::ssize(section), Location::host()});
      section_start += starts.back();
    }
    write_shared_file(team, path, parts);
  });
}

}  // namespace shardwork
