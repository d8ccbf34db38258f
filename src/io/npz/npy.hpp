// NumPy's .npy format: a header that gives the type and the shape, and then the values, row by row.
#pragma once

#include <cstring>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "device/portable.hpp"
#include "shardwork/array.hpp"
#include "shardwork/strings.hpp"

namespace shardwork {

/// Such as "<f4". Throws for bfloat16, which NumPy lacks.
std::string npy_type(Dtype dtype);
/// 0 unless the type is of the form "<f4".
i64 npy_item_bytes(std::string_view type);
/// The bytes that NumPy writes.
std::string npy_header(std::string_view type, const std::vector<i64>& shape);

/// An array within a file's bytes, where it need not be aligned.
struct NpyArray {
  std::string type;
  std::vector<i64> shape;
  i64 item_bytes = 0;
  std::string_view bytes;

  /// Throws InputError with the cause alone, in which the array has this name.
  static NpyArray parse(std::string_view file, const std::string& name);

  /// Nothing unless it holds numbers of one of our types.
  std::optional<Dtype> dtype() const;
  bool holds_text() const { return type[1] == 'U' || type[1] == 'S'; }
  bool holds_signed_integers() const { return type[1] == 'i' && dtype().has_value(); }
  /// As UTF-8. Nothing if some letter is not Unicode's.
  std::optional<Strings> strings() const;

  /// For an array of signed integers.
  i64 integer_at(i64 index) const {
    if (item_bytes == 4) return at<i32>(index);
    if (item_bytes == 8) return at<i64>(index);
    return item_bytes == 2 ? at<std::int16_t>(index) : at<i8>(index);
  }

  template <class T>
  T at(i64 index) const {
    T value;
    std::memcpy(&value, bytes.data() + (index * sizeof(T)), sizeof(T));
    return value;
  }
};

/// Whether it is a letter of Unicode, and no surrogate.
inline bool is_scalar_value(char32_t letter) {
  return letter <= 0x10ffff && (letter < 0xd800 || letter > 0xdfff);
}

/// The letters that NumPy stores for UTF-8. Any other byte becomes a surrogate, as by Python's
/// "surrogateescape".
std::u32string code_points_of(std::string_view text);

}  // namespace shardwork
