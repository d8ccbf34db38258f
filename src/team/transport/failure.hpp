// How ranks learn that one of them has failed.
#pragma once

#include <exception>
#include <string>
#include <vector>

#include "shardwork/ranks.hpp"

namespace shardwork {

/// Every rank's text, of any length, in rank order.
std::vector<std::string> gather_text(Ranks& ranks, const std::string& mine);

/// Collective. Returns null if no rank brings an error, else the lowest such rank's, with its type and
/// message.
std::exception_ptr agree_on_failure(Ranks& ranks, const std::exception_ptr& mine);

}  // namespace shardwork
