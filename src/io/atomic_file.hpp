// A file that appears under its name whole, or not at all. It grows as a hidden draft beside that name.
#pragma once

#include <cstdint>
#include <filesystem>

namespace shardwork {

/// Where the writers of one file run.
enum class Writers : std::uint8_t { on_one_machine, on_several_machines };

class AtomicFile {
 public:
  /// Starts a draft, and removes it unless it is committed.
  explicit AtomicFile(const std::filesystem::path& path, Writers writers = Writers::on_one_machine);
  /// Joins the draft that another writer started.
  AtomicFile(const std::filesystem::path& path, Writers writers, std::uint64_t token);
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;
  ~AtomicFile();

  std::uint64_t token() const { return token_; }
  /// Whether each write goes straight to the disk or the server.
  bool writes_through() const;
  void write(std::int64_t offset, const void* data, std::int64_t bytes);
  /// Every writer flushes before the one that started the draft commits.
  void flush();
  void commit();

 private:
  AtomicFile(const std::filesystem::path& path, Writers writers, std::uint64_t token, bool starts_draft);

  std::filesystem::path path_;
  std::filesystem::path draft_;
  std::uint64_t token_;
  bool owns_draft_;
  int descriptor_;
};

}  // namespace shardwork
