// Carries GPU buffers between ranks. NCCL is loaded when it is first needed, so that an install without it
// still runs.
#pragma once

#include <memory>
#include <span>

#include "device/device.hpp"
#include "shardwork/ranks.hpp"

namespace shardwork {

class GpuLinks {
 public:
  virtual ~GpuLinks() = default;
  /// In stream order. No message is to the rank itself.
  virtual void exchange(Device& device, std::span<const Send> sends, std::span<const Receive> receives) = 0;
  /// If the network has failed, ends the transfers that wait for it, and throws.
  virtual void check_network() = 0;
  /// After another rank's failure: ends the transfers that have not finished within a second.
  virtual void abandon_transfers(Device& device) noexcept = 0;
};

/// Collective. Null unless every rank has NCCL and a GPU of its own.
std::unique_ptr<GpuLinks> link_gpus(Ranks& ranks, Device& device);

}  // namespace shardwork
