#include "team/shared_file.hpp"

#include <algorithm>
#include <optional>

#include "device/cuda/gpus.hpp"

namespace shardwork {

void write_part(Communicator& team, AtomicFile& file, const FilePart& part) {
  constexpr i64 step_bytes = i64{16} << 20;
  std::optional<Block> staging;
  if (part.location.is_cuda()) staging.emplace(pinned_blocks(), step_bytes);
  for (i64 done = 0; done < part.bytes; done += step_bytes) {
    team.report("writing", static_cast<double>(done) / static_cast<double>(part.bytes));
    const i64 bytes = std::min(step_bytes, part.bytes - done);
    const std::byte* data = static_cast<const std::byte*>(part.data) + done;
    if (staging) team.device().download(staging->data(), data, bytes);
    file.write(part.offset + done, staging ? staging->data() : data, bytes);
  }
}

void write_shared_file(Communicator& team, const std::filesystem::path& path,
                       const std::function<void(AtomicFile&)>& write) {
  if (!team.all_equal(std::filesystem::hash_value(path.filename())))
    throw InputError("the ranks were given different files to write");
  const Writers writers = team.spans_machines() ? Writers::on_several_machines : Writers::on_one_machine;
  std::optional<AtomicFile> file;
  if (team.rank() == 0) file.emplace(path, writers);
  const u64 token = team.gather(file ? file->token() : 0).front();
  if (!file) file.emplace(path, writers, token);
  write(*file);
  file->flush();
  team.barrier();
  if (team.rank() == 0) file->commit();
}

void write_shared_file(Communicator& team, const std::filesystem::path& path,
                       const std::vector<FilePart>& parts) {
  write_shared_file(team, path, [&](AtomicFile& file) {
    for (const FilePart& part : parts) write_part(team, file, part);
  });
}

}  // namespace shardwork
