// One file, written by all shards and replaced atomically.
#pragma once

#include <filesystem>
#include <vector>

#include "io/atomic_file.hpp"
#include "team/communicator.hpp"

namespace shardwork {

struct FilePart {
  i64 offset;
  const void* data;
  i64 bytes;
  Location location;  ///< the host, or the shard's device
};

void write_part(Communicator& team, AtomicFile& file, const FilePart& part);

/// Collective. Each shard writes its own bytes.
void write_shared_file(Communicator& team, const std::filesystem::path& path,
                       const std::function<void(AtomicFile&)>& write);

/// Collective. Together the shards' parts must cover the file.
void write_shared_file(Communicator& team, const std::filesystem::path& path,
                       const std::vector<FilePart>& parts);

}  // namespace shardwork
