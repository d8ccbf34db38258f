#include "io/npz/zip.hpp"

#include <algorithm>
#include <bit>

#include "io/npz/figures.hpp"
#include "shardwork/errors.hpp"

namespace shardwork {
namespace {

static_assert(std::endian::native == std::endian::little);

constexpr u32 header_magic = 0x04034b50;
constexpr u32 entry_magic = 0x02014b50;
constexpr u32 end_magic = 0x06054b50;
constexpr u32 wide_end_magic = 0x06064b50;
constexpr u32 locator_magic = 0x07064b50;
constexpr u32 in_zip64 = 0xffffffff;
constexpr u16 zip64_tag = 1;
constexpr u16 zip64_version = 45;
constexpr u16 name_is_utf8 = 0x800;
constexpr u16 is_encrypted = 1;
constexpr u16 stored = 0;
constexpr u16 first_of_1980 = 0x21;

#pragma pack(push, 1)
/// What a member's header and its entry in the directory share.
struct Description {
  u16 version_needed = zip64_version;
  u16 flags = 0;
  u16 method = stored;
  u16 time = 0;
  u16 date = first_of_1980;
  u32 checksum = 0;
  u32 packed_bytes = in_zip64;
  u32 bytes = in_zip64;
  u16 name_bytes = 0;
  u16 extra_bytes = 0;
};

struct Header {
  u32 magic = header_magic;
  Description description;
};

struct Entry {
  u32 magic = entry_magic;
  u16 version = zip64_version;
  Description description;
  u16 comment_bytes = 0;
  u16 disk = 0;
  u16 internal_attributes = 0;
  u32 external_attributes = 0;
  u32 header_at = in_zip64;
};

struct ExtraField {
  u16 tag = zip64_tag;
  u16 bytes = 0;
};

struct WideEnd {
  u32 magic = wide_end_magic;
  u64 bytes_to_come = 44;
  u16 version = zip64_version;
  u16 version_needed = zip64_version;
  u32 disk = 0;
  u32 directory_disk = 0;
  u64 members_on_disk = 0;
  u64 members = 0;
  u64 directory_bytes = 0;
  u64 directory_at = 0;
};

struct Locator {
  u32 magic = locator_magic;
  u32 disk = 0;
  u64 wide_end_at = 0;
  u32 disks = 1;
};

struct End {
  u32 magic = end_magic;
  u16 disk = 0;
  u16 directory_disk = 0;
  u16 members_on_disk = 0;
  u16 members = 0;
  u32 directory_bytes = in_zip64;
  u32 directory_at = in_zip64;
  u16 comment_bytes = 0;
};
#pragma pack(pop)

template <class Record>
std::string bytes_of(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof record};
}

std::string zip64_field(std::initializer_list<i64> values) {
  std::string field = bytes_of(ExtraField{.bytes = static_cast<u16>(values.size() * sizeof(i64))});
  for (const i64 value : values) field += bytes_of(value);
  return field;
}

Description describe(const ZipMember& member, const std::string& extra) {
  const bool is_ascii = std::ranges::all_of(member.name, [](u8 letter) { return letter < 0x80; });
  return {.flags = is_ascii ? u16{0} : name_is_utf8,
          .checksum = member.checksum,
          .name_bytes = static_cast<u16>(member.name.size()),
          .extra_bytes = static_cast<u16>(extra.size())};
}

/// Reads on from a place in the file, and never past its end.
class Cursor {
 public:
  explicit Cursor(std::string_view bytes, u64 offset = 0) : rest_(bytes) { take_bytes(offset); }

  bool is_done() const { return rest_.empty(); }

  std::string_view take_bytes(u64 count) {
    if (count > rest_.size()) throw InputError("it is cut short, or its directory is damaged");
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(count);
    return taken;
  }

  template <class Record>
  Record take() {
    Record record{};
    std::memcpy(static_cast<void*>(&record), take_bytes(sizeof record).data(), sizeof record);
    return record;
  }

  template <class Record>
  Record take_marked() {
    const auto record = take<Record>();
    if (record.magic != Record().magic) throw InputError("its directory is damaged");
    return record;
  }

 private:
  std::string_view rest_;
};

std::string_view find_directory(std::string_view file) {
  // A comment may follow the last record.
  const std::size_t searched = std::min(file.size(), sizeof(End) + 0xffff);
  const std::size_t found = file.substr(file.size() - searched).rfind(bytes_of(end_magic));
  if (found == std::string_view::npos) throw InputError("it is cut short, or no zip file");
  const std::size_t end_at = file.size() - searched + found;
  if (end_at >= sizeof(Locator)) {
    const auto locator = Cursor(file, end_at - sizeof(Locator)).take<Locator>();
    if (locator.magic == locator_magic) {
      const auto end = Cursor(file, locator.wide_end_at).take_marked<WideEnd>();
      return Cursor(file, end.directory_at).take_bytes(end.directory_bytes);
    }
  }
  const auto end = Cursor(file, end_at).take<End>();
  return Cursor(file, end.directory_at).take_bytes(end.directory_bytes);
}

std::string_view find_zip64_field(std::string_view extra) {
  for (Cursor fields(extra); !fields.is_done();) {
    const auto field = fields.take<ExtraField>();
    const std::string_view values = fields.take_bytes(field.bytes);
    if (field.tag == zip64_tag) return values;
  }
  return {};
}

ZipMember take_member(std::string_view file, Cursor& directory) {
  const auto entry = directory.take_marked<Entry>();
  const Description description = entry.description;
  const std::string name(directory.take_bytes(description.name_bytes));
  const std::string_view extra = directory.take_bytes(description.extra_bytes);
  directory.take_bytes(entry.comment_bytes);
  if (description.method != stored || (description.flags & is_encrypted) != 0)
    throw InputError(printable(name) + " is compressed, which only the Python package reads");

  Cursor wide(find_zip64_field(extra));
  const auto widened = [&](u32 value) -> u64 { return value == in_zip64 ? wide.take<u64>() : value; };
  const u64 bytes = widened(description.bytes);
  const u64 packed_bytes = widened(description.packed_bytes);
  const u64 header_at = widened(entry.header_at);

  Cursor member(file, header_at);
  const Description repeated = member.take_marked<Header>().description;
  if (member.take_bytes(repeated.name_bytes) != name || bytes != packed_bytes)
    throw InputError(printable(name) + " is damaged");
  member.take_bytes(repeated.extra_bytes);
  const std::string_view data = member.take_bytes(bytes);
  return {name, static_cast<i64>(header_at), data.data() - file.data(), std::ssize(data),
          description.checksum};
}

}  // namespace

std::string zip_header(const ZipMember& member) {
  const std::string extra = zip64_field({member.bytes, member.bytes});
  return bytes_of(Header{.description = describe(member, extra)}) + member.name + extra;
}

std::string zip_directory(const std::vector<ZipMember>& members, i64 offset) {
  std::string entries;
  for (const ZipMember& member : members) {
    const std::string extra = zip64_field({member.bytes, member.bytes, member.header_at});
    entries.append(bytes_of(Entry{.description = describe(member, extra)})).append(member.name).append(extra);
  }
  const auto at = static_cast<u64>(offset);
  const u64 count = members.size();
  const auto narrow_count = static_cast<u16>(lesser<u64>(count, 0xffff));
  return entries +
         bytes_of(WideEnd{.members_on_disk = count,
                          .members = count,
                          .directory_bytes = entries.size(),
                          .directory_at = at}) +
         bytes_of(Locator{.wide_end_at = at + entries.size()}) +
         bytes_of(End{.members_on_disk = narrow_count, .members = narrow_count});
}

std::vector<ZipMember> list_zip_members(std::string_view file) {
  std::vector<ZipMember> members;
  for (Cursor directory(find_directory(file)); !directory.is_done();)
    members.push_back(take_member(file, directory));
  return members;
}

}  // namespace shardwork
