// The header of a checkpoint: all but its fields' values. docs/flow.md describes the format.
#pragma once

#include "flow/grid/subdomain.hpp"

namespace shardwork::flow {

struct CheckpointHeader {
  static constexpr u64 version = 2;

  FlowOptions options;
  std::vector<std::string> field_names;  ///< in the order in which they follow
  History history;                       ///< without its records, which are fields
  u64 digest = 0;                        ///< of all fields, as they are stored
  std::string note;
};

std::string encode_header(CheckpointHeader header);
/// Throws InputError if it is cut short, or has an entry that this release does not know.
CheckpointHeader decode_header(std::string_view bytes, u64 version);

/// A name from a file, fit for a message.
std::string printable(std::string name);

}  // namespace shardwork::flow
