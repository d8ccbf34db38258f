#include "io/npz/npy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include "device/cpu/heartbeat.hpp"
#include "device/message.hpp"
#include "io/npz/figures.hpp"

namespace shardwork {
namespace {

constexpr std::string_view magic = "\x93NUMPY";
constexpr std::size_t header_alignment = 64;
// NumPy leaves room for the count of rows to grow to this many digits.
constexpr std::size_t most_row_digits = 21;
// In the order of Dtype.
constexpr std::array<std::string_view, 11> number_types{"|i1", "|u1", "<i2", "<u2", "<i4", "<u4",
                                                        "<i8", "<u8", "<f4", "<f8", "<f2"};
constexpr std::size_t longest_type = 32;
// A time has a unit, as in "<M8[ns]".
constexpr std::string_view letters_of_types = "biufcmMSU0123456789[]YWDhsnpa";

constexpr char32_t escaped_bytes = 0xdc00;
/// The first code point whose UTF-8 has 2, 3 and 4 bytes.
constexpr std::array<char32_t, 3> first_of_length{0x80, 0x800, 0x10000};
constexpr i64 strings_per_heartbeat = 4096;

int utf8_length(char32_t letter) {
  return 1 + static_cast<int>(
                 std::ranges::count_if(first_of_length, [&](char32_t first) { return letter >= first; }));
}

/// False if the letter is neither Unicode's nor an escaped byte.
bool append_utf8(char32_t letter, std::string& text) {
  if (letter < 0x80 || (letter >= escaped_bytes + 0x80 && letter <= escaped_bytes + 0xff)) {
    text += static_cast<char>(letter & 0xff);
    return true;
  }
  const int length = utf8_length(letter);
  text += static_cast<char>((0xff00 >> length) | (letter >> (6 * (length - 1))));
  for (int shift = 6 * (length - 2); shift >= 0; shift -= 6)
    text += static_cast<char>(0x80 | ((letter >> shift) & 0x3f));
  return is_scalar_value(letter);
}

/// The letter that starts the text, if that is well-formed UTF-8.
std::optional<char32_t> first_letter(std::string_view text) {
  const auto lead = static_cast<u8>(text.front());
  if (lead < 0x80) return lead;
  const int length = std::countl_one(lead);
  if (length > 4 || length > std::ssize(text)) return std::nullopt;
  char32_t letter = lead & (0x7f >> length);
  for (const u8 next : text.substr(1, length - 1)) {
    if (next >> 6 != 2) return std::nullopt;
    letter = (letter << 6) | (next & 0x3f);
  }
  if (length == 1 || utf8_length(letter) != length || !is_scalar_value(letter)) return std::nullopt;
  return letter;
}

}  // namespace

i64 npy_item_bytes(std::string_view type) {
  if (type.size() < 3 || type.size() > longest_type || type.find_first_of("<>|") != 0 ||
      type.find_first_not_of(letters_of_types, 1) != std::string_view::npos)
    return 0;
  int count = 0;
  std::from_chars(type.data() + 2, type.data() + type.size(), count);
  return i64{count} * (type[1] == 'U' ? 4 : 1);
}

std::string npy_type(Dtype dtype) {
  const auto number = static_cast<std::size_t>(dtype);
  if (number >= number_types.size()) throw InputError("a .npz file cannot hold " + name_of(dtype));
  return std::string(number_types[number]);
}

std::string npy_header(std::string_view type, const std::vector<i64>& shape) {
  std::string sizes;
  for (const i64 size : shape) sizes.append(sizes.empty() ? "" : ", ").append(std::to_string(size));
  std::string text = message("{'descr': '", type, "', 'fortran_order': False, 'shape': (", sizes,
                             shape.size() == 1 ? ",), }" : "), }");
  if (!shape.empty()) text.append(most_row_digits - std::to_string(shape.front()).size(), ' ');
  // The version, the text's length and its line feed take five bytes.
  text.append(header_alignment - ((magic.size() + text.size() + 5) % header_alignment), ' ').append("\n");
  return message(magic, '\1', '\0', static_cast<char>(text.size()), static_cast<char>(text.size() >> 8),
                 text);
}

NpyArray NpyArray::parse(std::string_view file, const std::string& name) {
  const auto damaged = [&] { return InputError("the header of '" + name + "' is damaged"); };
  const std::size_t length_at = magic.size() + 2;
  if (!file.starts_with(magic) || file.size() < length_at + 4) throw damaged();
  const char version = file[magic.size()];
  const std::size_t text_at = length_at + (version == 1 ? 2 : 4);
  std::size_t length = 0;
  std::memcpy(&length, file.data() + length_at, text_at - length_at);
  if (version < 1 || version > 3 || length > file.size() - text_at) throw damaged();

  Figures header;
  try {
    header = Figures::parse(file.substr(text_at, length));
  } catch (const InputError&) {
    throw damaged();
  }
  const std::string type = header.text("descr").value_or("");
  const std::optional<std::vector<i64>> shape = header.integers("shape");
  if (!shape || npy_item_bytes(type) == 0 || std::ranges::any_of(*shape, [](i64 size) { return size < 0; }))
    throw damaged();
  if (type.front() == '>' || (shape->size() > 1 && header.flag("fortran_order").value_or(true)))
    throw InputError("'" + name +
                     "' is big-endian or in Fortran's order, which only the Python package reads");

  const std::string_view values = file.substr(text_at + length);
  auto claimed = static_cast<double>(npy_item_bytes(type));
  for (const i64 size : *shape) claimed *= static_cast<double>(size);
  if (!(claimed <= static_cast<double>(values.size())))
    throw InputError(message("'", name, "' claims ", claimed, " bytes, and has ", values.size()));
  return {type, *shape, npy_item_bytes(type), values.substr(0, static_cast<std::size_t>(claimed))};
}

std::optional<Dtype> NpyArray::dtype() const {
  const auto* found = std::ranges::find(number_types, type);
  if (found == number_types.end()) return std::nullopt;
  return static_cast<Dtype>(found - number_types.begin());
}

std::optional<Strings> NpyArray::strings() const {
  Strings all;
  const i64 width = item_bytes / 4;
  for (i64 row = 0; row < std::ssize(bytes) / item_bytes; ++row) {
    if (row % strings_per_heartbeat == 0) Heartbeat::beat_if_due();
    std::string text;
    if (type[1] == 'S') {
      text = bytes.substr(row * item_bytes, item_bytes);
    } else {
      for (i64 place = row * width; place < (row + 1) * width; ++place) {
        if (!append_utf8(at<char32_t>(place), text)) return std::nullopt;
      }
    }
    text.erase(text.find_last_not_of('\0') + 1);
    all.push_back(text);
  }
  return all;
}

std::u32string code_points_of(std::string_view text) {
  std::u32string letters;
  while (!text.empty()) {
    const std::optional<char32_t> letter = first_letter(text);
    letters += letter.value_or(escaped_bytes + static_cast<u8>(text.front()));
    text.remove_prefix(letter ? utf8_length(*letter) : 1);
  }
  return letters;
}

}  // namespace shardwork
