#include "device/spill.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <string>
#include <system_error>

namespace shardwork {
namespace {

[[noreturn]] void fail(const char* doing) {
  throw FileError(std::string("cannot ") + doing +
                  " the temporary file that holds what the budget does not: " +
                  std::generic_category().message(errno) + "; TMPDIR names its folder");
}

template <class Byte, class Call>
void move_all(const Call& call, const char* doing, int descriptor, Byte* data, i64 bytes, i64 offset) {
  for (i64 done = 0; done < bytes;) {
    const i64 moved = call(descriptor, data + done, bytes - done, offset + done);
    if (moved <= 0 && errno != EINTR) fail(doing);
    done += greater<i64>(moved, 0);
  }
}

}  // namespace

Spill::Spill(Device& device, i64 bytes) : device_(device) {
  if (device.is_cuda()) {
    host_ = Buffer<u8>::result(*Device::open(Location::host(), {device.threads()}), bytes);
    return;
  }
  std::error_code ignored;  // mkostemp will say why
  std::string name = (std::filesystem::temp_directory_path(ignored) / "shardwork-XXXXXX").string();
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail("create");
  unlink(name.c_str());
}

Spill::~Spill() {
  if (descriptor_ >= 0) close(descriptor_);
}

void Spill::read(i64 offset, void* to, i64 bytes) const {
  if (descriptor_ < 0) {
    device_.copy_in(to, host_.data() + offset, Location::host(), bytes);
  } else {
    move_all(pread, "read", descriptor_, static_cast<u8*>(to), bytes, offset);
  }
}

void Spill::write(i64 offset, const void* from, i64 bytes) {
  if (descriptor_ < 0) {
    device_.download(host_.data() + offset, from, bytes);
  } else {
    move_all(pwrite, "write", descriptor_, static_cast<const u8*>(from), bytes, offset);
  }
}

}  // namespace shardwork
