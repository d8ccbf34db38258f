// word2vec's binary rows: a word, a blank, and float32 values. Words differ in length, so rows are found in
// turn.
#include "shardwork/formats.hpp"

#include <cstring>

#include "device/buffer.hpp"
#include "device/message.hpp"
#include "io/mapped_file.hpp"

namespace shardwork {

Slice read_word2vec_rows(const std::filesystem::path& path, const Word2vecHeader& header, i64 first,
                         i64 end) {
  const MappedFile mapped(path);
  std::string_view rest = mapped.bytes().substr(lesser<std::size_t>(header.bytes, mapped.bytes().size()));
  const auto refusal = [&](const char* cause) {
    return InputError(message(path.string(), ": the header promises ", header.rows, " vectors of ",
                              header.length, " values, but ", cause));
  };
  constexpr i64 value_bytes = sizeof(float);
  if (header.length < 1 || header.rows > std::ssize(rest) / value_bytes / header.length)
    throw refusal("the file is too short");
  const i64 row_bytes = header.length * value_bytes;
  auto values = Buffer<float>::result(*Device::open(Location::host()), (end - first) * header.length);
  for (i64 row = 0; row < end; ++row) {
    const std::size_t blank = rest.find(' ');
    if (blank == std::string_view::npos || std::ssize(rest.substr(blank + 1)) < row_bytes)
      throw refusal("the file is too short");
    rest.remove_prefix(blank + 1);
    if (row >= first) std::memcpy(values.data() + ((row - first) * header.length), rest.data(), row_bytes);
    rest.remove_prefix(row_bytes);
  }
  if (end == header.rows && !rest.empty() && rest != "\n") throw refusal("more follows them");
  return to_slice(std::move(values), 0, header.length);
}

}  // namespace shardwork
