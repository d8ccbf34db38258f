// The cells round a subdomain that its neighbours hold.
#include "flow/grid/cells.hpp"
#include "flow/grid/rims.hpp"

namespace shardwork::flow {
namespace {

template <class T, bool Packs>
struct MoveHalo {
  BoxList list;
  Planes<T> planes;
  int count;
  T* packed;

  SW_HD void operator()(i64 index) const {
    const BoxList::Place place = list.place_of(index);
    for (int plane = 0; plane < count; ++plane) {
      T& cell = planes(place.column, place.row, plane);
      T& copy = packed[(index * count) + plane];
      if constexpr (Packs) {
        copy = cell;
      } else {
        cell = copy;
      }
    }
  }
};

}  // namespace

void exchange_halos(Communicator& team, const Subdomain& subdomain, int first_plane, int planes) {
  if (team.size() == 1) return;
  const i64 cell_bytes = planes * subdomain.item_bytes();
  BoxList leaving;
  BoxList arriving;
  std::vector<Send> sends;
  std::vector<Receive> receives;
  // What is sent one way arrives from the other, so messages match even if one shard lies on both sides.
  for_directions([&](int right, int up) {
    if (const int to = subdomain.neighbor(right, up); to >= 0) {
      const Box rim = rim_of(subdomain, right, up, false);
      sends.push_back({to, subdomain.outgoing.data() + (leaving.starts[leaving.count] * cell_bytes),
                       rim.size() * cell_bytes});
      leaving.add(rim);
    }
    if (const int from = subdomain.neighbor(-right, -up); from >= 0) {
      const Box halo = rim_of(subdomain, -right, -up, true);
      receives.push_back({from, subdomain.incoming.data() + (arriving.starts[arriving.count] * cell_bytes),
                          halo.size() * cell_bytes});
      arriving.add(halo);
    }
  });
  subdomain.settings.with_precision([&]<class T>(T /*type*/) {
    const Planes<T> cells(subdomain, first_plane);
    for_each(team.device(), leaving.starts[leaving.count],
             MoveHalo<T, true>{leaving, cells, planes, reinterpret_cast<T*>(subdomain.outgoing.data())});
    team.exchange(sends, receives);
    for_each(team.device(), arriving.starts[arriving.count],
             MoveHalo<T, false>{arriving, cells, planes, reinterpret_cast<T*>(subdomain.incoming.data())});
  });
}

}  // namespace shardwork::flow
