// Walks a panel, and fetches ahead of itself.
#pragma once

#include "../isa.h"
#include "vec.h"

namespace t5spec {
namespace {

class Cursor {
 public:
  explicit Cursor(const Tile& tile)
      : words(tile.panel), ahead_(tile.prefetch), step_(tile.prefetch_step) {}

  // Moves on by this many rows of words.
  template <int kRows = 1>
  void advance() {
    constexpr int kLines = kRows * kPanelRowBytes / kCacheLine;
#pragma GCC unroll 16
    for (int line = 0; line < kLines; ++line) __builtin_prefetch(ahead_ + line * step_, 0, 2);
    words += kRows * kPanelRowBytes;
    ahead_ += kLines * step_;
  }

  const char* words;

 private:
  const char* ahead_;
  const ptrdiff_t step_;
};

}  // namespace
}  // namespace t5spec
