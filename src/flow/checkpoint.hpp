// Checkpoints. docs/flow.md describes the format.
#pragma once

#include "flow/subdomain.hpp"
#include "io/mapped_file.hpp"

namespace shardwork::flow {

inline constexpr std::string_view checkpoint_magic = "SWFLOWCP";

/// This shard's term of the digest of the first `fields` fields.
u64 digest_of_fields(const Subdomain& subdomain, int fields);

/// Collective.
void write_checkpoint(Communicator& team, const Subdomain& subdomain, const std::filesystem::path& path,
                      const std::string& note);

/// The options as bytes, which ranks can compare.
std::string encoded(const FlowOptions& options);

/// A checkpoint whose header has been checked. The arrays view the file.
struct Checkpoint {
  explicit Checkpoint(const std::filesystem::path& path);

  MappedFile file;
  FlowOptions options;
  FlowFields fields;
  History history;
  std::string note;
  u64 digest = 0;  ///< of all fields
};

}  // namespace shardwork::flow
