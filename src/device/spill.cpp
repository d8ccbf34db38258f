#include "device/spill.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "device/cpu/heartbeat.hpp"
#include "device/message.hpp"

namespace shardwork {
namespace {

// A slow disk moves this in well under a second, which is how soon a job can be stopped.
constexpr i64 most_bytes_at_once = 16 << 20;

std::string temporary_folder() {
  const char* named = std::getenv("TMPDIR");
  return named != nullptr && *named != '\0' ? named : "/tmp";
}

[[noreturn]] void fail(const char* doing, int cause) {
  throw FileError(message("cannot ", doing, " the temporary file in ", temporary_folder(),
                          " for what the budget does not hold: ", std::generic_category().message(cause),
                          "; TMPDIR names the folder"));
}

template <class Byte, class Call>
void move_all(const Call& call, const char* doing, int descriptor, Byte* data, i64 bytes, i64 offset) {
  for (i64 done = 0; done < bytes;) {
    Heartbeat::beat_if_due();
    const i64 moved = call(descriptor, data + done, lesser(bytes - done, most_bytes_at_once), offset + done);
    if (moved == 0) fail(doing, EIO);
    if (moved < 0 && errno != EINTR) fail(doing, errno);
    done += greater<i64>(moved, 0);
  }
}

}  // namespace

Spill::Spill(Device& device, i64 bytes) : device_(device) {
  grow(bytes);
  if (device.is_cuda()) return;
  std::string name = temporary_folder() + "/shardwork-XXXXXX";
  descriptor_ = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor_ < 0) fail("create", errno);
  unlink(name.c_str());
}

Spill::~Spill() {
  if (descriptor_ >= 0) close(descriptor_);
}

// Fresh pages cost more than the copy into them, so large spills grow by pieces of one size, which the cache
// reuses.
void Spill::grow(i64 bytes) {
  const bool is_first = size_ == 0;
  size_ += bytes;
  while (device_.is_cuda() && allocated_ < size_) {
    const i64 piece = is_first ? bytes : std::clamp<i64>(size_, 1 << 16, 64 << 20);
    pieces_[allocated_] = Buffer<u8>::result(*Device::open(Location::host(), {device_.threads()}), piece);
    allocated_ += piece;
  }
}

void Spill::forget_before(i64 offset) {
  while (!pieces_.empty() && pieces_.begin()->first + pieces_.begin()->second.size() <= offset)
    pieces_.erase(pieces_.begin());
}

template <class Copy>
void Spill::for_pieces(i64 offset, i64 bytes, const Copy& copy) const {
  for (i64 done = 0; done < bytes;) {
    const auto& [start, piece] = *std::prev(pieces_.upper_bound(offset + done));
    const i64 length = lesser(bytes - done, start + piece.size() - offset - done);
    copy(piece.data() + (offset + done - start), done, length);
    done += length;
  }
}

void Spill::read(i64 offset, void* to, i64 bytes) const {
  if (descriptor_ >= 0) return move_all(pread, "read", descriptor_, static_cast<u8*>(to), bytes, offset);
  for_pieces(offset, bytes, [&](const u8* held, i64 done, i64 length) {
    device_.copy_in(static_cast<u8*>(to) + done, held, Location::host(), length);
  });
}

void Spill::write(i64 offset, const void* from, i64 bytes) {
  if (descriptor_ >= 0)
    return move_all(pwrite, "write", descriptor_, static_cast<const u8*>(from), bytes, offset);
  for_pieces(offset, bytes, [&](u8* held, i64 done, i64 length) {
    device_.download(held, static_cast<const u8*>(from) + done, length);
  });
}

u64 Spill::word_at(i64 offset) const {
  u64 word = 0;
  auto* bytes = reinterpret_cast<u8*>(&word);
  if (descriptor_ >= 0) {
    move_all(pread, "read", descriptor_, bytes, sizeof word, offset);
  } else {
    for_pieces(offset, sizeof word,
               [&](const u8* held, i64 done, i64 length) { memcpy(bytes + done, held, length); });
  }
  return word;
}

Buffer<u8> Spill::release() && {
  return pieces_.empty() ? Buffer<u8>::result(*Device::open(Location::host()), 0)
                         : std::move(pieces_.begin()->second);
}

}  // namespace shardwork
