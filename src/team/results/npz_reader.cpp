#include "team/results/npz_reader.hpp"

#include "device/message.hpp"

#include "device/buffer.hpp"
#include "io/npz/crc32.hpp"

namespace shardwork {
namespace {

constexpr i64 checksum_step_bytes = i64{64} << 20;
constexpr const char* not_whole = "not a whole result of Shardwork: ";

Figures figures_in(const NpyArray& array) {
  const std::optional<Strings> texts = array.holds_text() ? array.strings() : std::nullopt;
  return Figures::parse(texts && texts->size() == 1 ? (*texts)[0] : "");
}

}  // namespace

template <class Parse>
auto NpzReader::parsed(const Parse& parse) const {
  try {
    return parse();
  } catch (const InputError& cause) {
    throw refusal(std::string(not_whole) + cause.what());
  }
}

NpzReader::NpzReader(Communicator& team, const std::filesystem::path& path, const std::string& job,
                     int newest_version)
    : path_(path.string()), file_(path) {
  members_ = parsed([&] { return list_zip_members(file_.bytes()); });
  verify_checksums(team);
  const NpyArray text = array("shardwork");
  figures_ = parsed([&] { return figures_in(text); });
  if (const std::string found = figures_.text("job").value_or("no job"); found != job)
    throw refusal("this is a result of " + printable(found) + ", not of " + job);
  if (const i64 version = figures_.integer("version").value_or(0); version < 1 || version > newest_version)
    throw refusal("its format has version " + figures_.shown("version") + ": upgrade Shardwork");
}

// Each shard reads its share of each member.
void NpzReader::verify_checksums(Communicator& team) const {
  if (!team.all_equal(std::array{file_.bytes().size(), members_.size()}))
    throw refusal("the ranks were given different files");
  std::vector<Crc32> own;
  for (const ZipMember& member : members_) {
    Crc32& checksum = own.emplace_back();
    for (const Range step :
         pieces_of(even_share(member.bytes, team.rank(), team.size()), checksum_step_bytes)) {
      const i64 at = member.data_at + step.begin;
      team.report("reading", static_cast<double>(at) / static_cast<double>(file_.bytes().size()));
      checksum.append(Crc32::of(file_.bytes().data() + at, step.size(), team.device().threads()));
    }
  }
  const std::vector<Crc32> all = team.gather_all(own);
  for (std::size_t number = 0; number < members_.size(); ++number) {
    Crc32 checksum;
    for (std::size_t part = number; part < all.size(); part += own.size()) checksum.append(all[part]);
    if (checksum.value != members_[number].checksum)
      throw refusal(not_whole + printable(members_[number].name) + " is damaged");
  }
}

bool NpzReader::has(const std::string& name) const {
  return std::ranges::count(members_, name + ".npy", &ZipMember::name) > 0;
}

NpyArray NpzReader::array(const std::string& name) const {
  return parsed([&] {
    // A zip file is updated by appending, so the last member with a name counts.
    const auto member =
        std::ranges::find(members_.rbegin(), members_.rend(), name + ".npy", &ZipMember::name);
    if (member == members_.rend()) throw InputError("it has no array '" + name + "'");
    return NpyArray::parse(file_.bytes().substr(member->data_at, member->bytes), name);
  });
}

Strings NpzReader::strings(const std::string& name) const {
  if (has(name)) {
    const NpyArray padded = array(name);
    if (padded.shape.size() != 1) throw refusal("'" + name + "' is not one column");
    std::optional<Strings> texts = padded.holds_text() ? padded.strings() : std::nullopt;
    if (!texts) throw refusal("'" + name + "' is not text");
    return std::move(*texts);
  }
  const NpyArray bytes = array(name + ".bytes");
  const NpyArray offsets = array(name + ".offsets");
  const auto misfit = [&] { return refusal("the offsets of '" + name + "' do not fit its bytes"); };
  if (bytes.dtype() != Dtype::uint8 || offsets.dtype() != Dtype::int64 || bytes.shape.size() != 1 ||
      offsets.shape.size() != 1 || offsets.bytes.empty())
    throw misfit();
  Strings packed{std::string(bytes.bytes), std::vector<i64>(offsets.shape.front())};
  std::memcpy(packed.offsets.data(), offsets.bytes.data(), offsets.bytes.size());
  if (packed.offsets.front() != 0 || packed.offsets.back() != std::ssize(packed.bytes) ||
      !std::ranges::is_sorted(packed.offsets))
    throw misfit();
  return packed;
}

void NpzReader::require(const char* name, bool is_possible) const {
  if (!is_possible) throw refusal(message("its figure '", name, "' cannot be ", figures_.shown(name)));
}

void NpzReader::check_digest(Digest of_arrays) const {
  if (figures_.text("digest") != of_arrays.text()) throw refusal("its arrays do not match its digest");
}

InputError NpzReader::refusal(const std::string& cause) const { return InputError{path_ + ": " + cause}; }

}  // namespace shardwork
