// Walks a panel, whose successive rows of words lie in different planes.
#pragma once

#include "../isa.h"
#include "vec.h"

namespace t5spec {
namespace {

class Cursor {
 public:
  explicit Cursor(const Tile& tile)
      : words(tile.panel),
        stride_(tile.plane_stride),
        ahead_(tile.prefetch - tile.panel),
        step_(tile.prefetch_step) {}

  void next_plane() {
    for (int line = 0; line < kLines; ++line)
      __builtin_prefetch(words + ahead_ + line * step_, 0, 2);
    words += stride_;
  }

  // Call after every kPlanes planes.
  void wrap() {
    words += kPanelRowBytes - kPlanes * stride_;
    ahead_ += kLines * step_ - kPanelRowBytes;
  }

  const char* words;

 private:
  static constexpr int kLines = kPanelRowBytes / kCacheLine;
  ptrdiff_t stride_, ahead_, step_;
};

}  // namespace
}  // namespace t5spec
