// Opens a result that was written as a .npz file. Its arrays stay in the file, which is mapped.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "io/mapped_file.hpp"
#include "io/npz/figures.hpp"
#include "io/npz/npy.hpp"
#include "io/npz/zip.hpp"
#include "shardwork/execution.hpp"
#include "team/communicator.hpp"

namespace shardwork {

class NpzReader {
 public:
  /// Collective. Refuses a file whose checksums are wrong, that another job wrote, or whose format is newer.
  NpzReader(Communicator& team, const std::filesystem::path& path, const std::string& job,
            int newest_version);

  const Figures& figures() const { return figures_; }
  bool has(const std::string& name) const;
  NpyArray array(const std::string& name) const;
  /// A column as NpzWriter::add_padded_or_packed stores it.
  Strings strings(const std::string& name) const;

  /// Refuses the file, for the figure of this name, unless it is possible.
  void require(const char* name, bool is_possible) const;
  void check_digest(Digest of_arrays) const;
  /// An error that names the file.
  InputError refusal(const std::string& cause) const;

 private:
  void verify_checksums(Communicator& team) const;
  template <class Parse>
  auto parsed(const Parse& parse) const;

  std::string path_;
  MappedFile file_;
  std::vector<ZipMember> members_;
  Figures figures_;
};

}  // namespace shardwork
