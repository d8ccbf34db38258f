// Stands in for the mapped file: AddressSanitizer sees a read past the end of the heap, but not of a mapping.
#include <unistd.h>

#include <cstring>
#include <fstream>
#include <iterator>

#include "io/mapped_file.hpp"
#include "support.hpp"

namespace shardwork {
namespace {
std::string contents;
}

MappedFile::MappedFile(const std::filesystem::path& /*path*/)
    : data_(operator new(contents.size())), size_(contents.size()) {
  std::memcpy(data_, contents.data(), size_);
}

MappedFile::~MappedFile() { operator delete(data_); }

void fuzz::set_file(std::string bytes) { contents = std::move(bytes); }

std::string fuzz::saved_by(const std::function<void(const std::filesystem::path&)>& save) {
  const auto path = std::filesystem::temp_directory_path() / ("shardwork-fuzz-" + std::to_string(getpid()));
  save(path);
  std::ifstream file(path, std::ios::binary);
  std::filesystem::remove(path);
  return {std::istreambuf_iterator<char>(file), {}};
}

}  // namespace shardwork
