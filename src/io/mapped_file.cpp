#include "io/mapped_file.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "io/file_error.hpp"

namespace shardwork {

MappedFile::MappedFile(const std::filesystem::path& path) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) throw file_error(path, "read");
  if (!S_ISREG(status.st_mode)) throw FileError(path.string() + ": cannot read: not a regular file");
  if (status.st_size == 0) return;
  const int descriptor = open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw file_error(path, "read");
  size_ = status.st_size;
  data_ = mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, descriptor, 0);
  const int code = errno;
  close(descriptor);
  if (data_ == MAP_FAILED) throw file_error(path, "read", code);
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace shardwork
