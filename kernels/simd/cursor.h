// Walks a panel, and fetches ahead of itself.
#pragma once

#include "../isa.h"
#include "vec.h"

namespace t5spec {
namespace {

// It reads kRows rows of words in each plane before it goes on to the next. A matrix in one stream
// is walked as if its planes took turns in memory.
template <int kRows = 1>
class Cursor {
 public:
  explicit Cursor(const Tile& tile)
      : words(tile.panel),
        ahead_(tile.prefetch),
        step_(tile.prefetch_step),
        stride_(tile.plane_stride ? tile.plane_stride : kBytes),
        ahead_stride_(tile.plane_stride ? tile.plane_stride : kLines * step_),
        wrap_(tile.plane_stride ? kBytes - kPlanes * stride_ : 0),
        ahead_wrap_(tile.plane_stride ? kLines * step_ - kPlanes * stride_ : 0) {}

  void next_plane() {
#pragma GCC unroll 16
    for (int line = 0; line < kLines; ++line) __builtin_prefetch(ahead_ + line * step_, 0, 2);
    words += stride_;
    ahead_ += ahead_stride_;
  }

  // Call after every kPlanes planes. A branch here would make GCC spill a tile's sums.
  void wrap() {
    words += wrap_;
    ahead_ += ahead_wrap_;
  }

  const char* words;

 private:
  static constexpr int kBytes = kRows * kPanelRowBytes, kLines = kBytes / kCacheLine;
  const char* ahead_;
  ptrdiff_t step_, stride_, ahead_stride_, wrap_, ahead_wrap_;
};

}  // namespace
}  // namespace t5spec
