#include "io/atomic_file.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <random>
#include <string>

#include "io/file_error.hpp"

namespace shardwork {
namespace {

// The file that a link points to is replaced, not the link; and never a directory or a device.
std::filesystem::path target_of(const std::filesystem::path& path) {
  std::error_code missing;
  std::filesystem::path target = std::filesystem::canonical(path, missing);
  if (missing) return path;
  if (!std::filesystem::is_regular_file(target))
    throw FileError(path.string() + ": cannot write: not a regular file");
  return target;
}

std::uint64_t random_token() {
  std::random_device entropy;
  return std::uniform_int_distribution<std::uint64_t>()(entropy);
}

// Linux's NFS client pads a write to a whole page, with zeros where it believes that the file has ended, and
// so erases what another machine wrote there. Under O_DSYNC it sends the given bytes alone. A lock would do
// as well, but many clusters mount their file systems without locks.
int open_flags(Writers writers, bool starts_draft) {
  const int creation = starts_draft ? O_CREAT | O_EXCL : 0;
  return O_WRONLY | O_CLOEXEC | creation | (writers == Writers::on_several_machines ? O_DSYNC : 0);
}

}  // namespace

AtomicFile::AtomicFile(const std::filesystem::path& path, Writers writers)
    : AtomicFile(path, writers, random_token(), true) {}
AtomicFile::AtomicFile(const std::filesystem::path& path, Writers writers, std::uint64_t token)
    : AtomicFile(path, writers, token, false) {}

AtomicFile::AtomicFile(const std::filesystem::path& path, Writers writers, std::uint64_t token,
                       bool starts_draft)
    : path_(target_of(path)),
      draft_(path_.parent_path() / (".shardwork-" + std::to_string(token) + ".part")),
      token_(token),
      owns_draft_(starts_draft),
      descriptor_(open(draft_.c_str(), open_flags(writers, starts_draft), 0666)) {
  if (descriptor_ < 0)
    throw file_error(path, starts_draft ? "write" : "write (do all ranks share this folder?)");
}

AtomicFile::~AtomicFile() {
  close(descriptor_);
  if (owns_draft_) unlink(draft_.c_str());
}

bool AtomicFile::writes_through() const { return (fcntl(descriptor_, F_GETFL) & O_DSYNC) != 0; }

void AtomicFile::write(std::int64_t offset, const void* data, std::int64_t bytes) {
  for (std::int64_t done = 0; done < bytes;) {
    const ssize_t written =
        pwrite(descriptor_, static_cast<const char*>(data) + done, bytes - done, offset + done);
    if (written < 0 && errno != EINTR) throw file_error(path_, "write");
    if (written > 0) done += written;
  }
  // So that the disk works while the rest is written. flush() reports what fails.
  if (bytes >= 1 << 20) sync_file_range(descriptor_, offset, bytes, SYNC_FILE_RANGE_WRITE);
}

void AtomicFile::flush() {
  if (fsync(descriptor_) != 0) throw file_error(path_, "write");
}

void AtomicFile::commit() {
  struct stat replaced{};
  if (stat(path_.c_str(), &replaced) == 0) fchmod(descriptor_, replaced.st_mode & 0777);
  if (rename(draft_.c_str(), path_.c_str()) != 0) throw file_error(path_, "write");
  owns_draft_ = false;
}

}  // namespace shardwork
