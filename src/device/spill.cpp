#include "device/spill.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <string>
#include <system_error>

#include "device/cpu/threads.hpp"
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
  reading_.reset();
  writing_.reset();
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

void Spill::finish_writing() {
  if (const auto writing = std::move(writing_)) writing->finish();
}

void Spill::settle() {
  finish_writing();
  reading_.reset();
}

void Spill::forget_before(i64 offset) {
  settle();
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

void Spill::read_by(Device& device, const Parts& parts, u8* to) const {
  if (descriptor_ >= 0) {
    for (const Range part : parts) {
      move_all(pread, "read", descriptor_, to, part.size(), part.begin);
      to += part.size();
    }
    return;
  }
  Stretches stretches;
  for (const Range part : parts)
    for_pieces(part.begin, part.size(),
               [&](const u8* held, i64 /*done*/, i64 length) { stretches.add(held, length); });
  device.gather_in(to, stretches);
}

void Spill::write_by(Device& device, i64 offset, const u8* from, i64 bytes) {
  if (descriptor_ >= 0) return move_all(pwrite, "write", descriptor_, from, bytes, offset);
  for_pieces(offset, bytes,
             [&](u8* held, i64 done, i64 length) { device.download(held, from + done, length); });
}

Buffer<u8> Spill::read(const Parts& parts) {
  finish_writing();
  if (reading_ && parts == expected_) {
    Buffer<u8> ahead = std::exchange(reading_, nullptr)->finish();
    if (ahead.size() > 0) return ahead;
  }
  Buffer<u8> bytes(device_, total_size(parts));
  read_by(device_, parts, bytes.data());
  return bytes;
}

void Spill::read_ahead(Parts parts) {
  settle();
  expected_ = std::move(parts);
  reading_ = SideCopy::read_ahead(device_, total_size(expected_),
                                  [this](Device& lane, u8* to) { read_by(lane, expected_, to); });
}

void Spill::write(i64 offset, const void* from, i64 bytes) {
  settle();
  write_by(device_, offset, static_cast<const u8*>(from), bytes);
}

void Spill::append(Buffer<u8> bytes) {
  settle();
  const Range added{size_, size_ + bytes.size()};
  grow(added.size());
  const auto copy = [this, added](Device& device, const u8* from) {
    write_by(device, added.begin, from, added.size());
  };
  if (!SideCopy::pays(device_, added.size())) return copy(device_, bytes.data());
  writing_ = std::make_unique<SideCopy>(std::move(bytes), copy);
}

u64 Spill::word_at(i64 offset) {
  finish_writing();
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
