// How ranks learn that one of them has failed.
#pragma once

#include <exception>

#include "shardwork/ranks.hpp"

namespace shardwork {

/// Collective. Returns null if no rank brings an error, else the lowest such rank's, with its type and
/// message.
std::exception_ptr agree_on_failure(Ranks& ranks, const std::exception_ptr& mine);

}  // namespace shardwork
