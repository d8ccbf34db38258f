#include "device/launch.hpp"
#include "knn/spatial/tree_offer.hpp"

namespace shardwork::knn {

void run_on_gpu(Device& device, const TreeOffer& offer) {
  with_offer_rule<ShortList>(
      offer, [&](const auto& rule) { for_each(device, offer.pairing.queries.rows.size(), rule); });
}

}  // namespace shardwork::knn
