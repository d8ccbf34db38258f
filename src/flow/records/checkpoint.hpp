// Checkpoints. docs/flow.md describes the format.
#pragma once

#include "flow/records/checkpoint_header.hpp"
#include "io/mapped_file.hpp"

namespace shardwork::flow {

/// This shard's term of the digest of the variables and the records.
u64 digest_of_results(const Subdomain& subdomain);
/// Collective. Of all fields, as a checkpoint stores them.
u64 digest_of_stored_fields(Communicator& team, const Subdomain& subdomain);

/// Collective. Throws unless all ranks would write the same options.
void require_agreement(Communicator& team, const Settings& settings);

/// Collective.
void write_checkpoint(Communicator& team, const Subdomain& subdomain, const std::filesystem::path& path,
                      const std::string& note);

/// A checkpoint whose header has been checked. The arrays view the file.
struct Checkpoint {
  explicit Checkpoint(const std::filesystem::path& path);

  MappedFile file;
  CheckpointHeader header;
  FlowFields fields;
};

}  // namespace shardwork::flow
