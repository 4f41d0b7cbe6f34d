// Python bindings.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "dense.h"
#include "dispatch.h"
#include "memory.h"
#include "ops.h"
#include "sparse.h"
#include "threads.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace t5spec;

namespace {

using HostMatrix = nb::ndarray<nb::ro, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

using Scales = nb::ndarray<const uint16_t, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// NumPy has no bfloat16, so those values come as their bits.
WeightType type_of(const HostMatrix& part) {
  if (part.dtype() == nb::dtype<float>()) return WeightType::float32;
  if (part.dtype() == nb::dtype<uint16_t>()) return WeightType::bfloat16;
  if (part.dtype() == nb::dtype<int8_t>()) return WeightType::int8;
  throw std::invalid_argument("weights must be float32, int8, or bfloat16 bits as uint16");
}

const uint16_t* checked(const Scales& scales, const HostMatrix& weights, bool sparse) {
  const size_t outputs = weights.shape(0), depth = weights.shape(1);
  if (scales.shape(0) != (sparse ? count_of(outputs, kGroup) : outputs) ||
      scales.shape(1) != (sparse ? depth : count_of(depth, kGroup))) {
    throw std::invalid_argument("int8 weights need a scale for each group");
  }
  return scales.data();
}

std::shared_ptr<Matrix> pack(const Isa& isa, const std::vector<HostMatrix>& arrays,
                             const std::vector<Scales>& scales, bool gated, bool sparse) {
  if (arrays.empty() || arrays[0].size() == 0) throw std::invalid_argument("the matrix is empty");
  const WeightType type = type_of(arrays[0]);
  const size_t depth = arrays[0].shape(1);
  if (scales.size() != (type == WeightType::int8 ? arrays.size() : 0)) {
    throw std::invalid_argument("int8 weights, and no others, need scales");
  }
  if (sparse && arrays.size() > 1) throw std::invalid_argument("a sparse matrix has one part");
  std::vector<MatrixPart> parts;
  for (const HostMatrix& array : arrays) {
    if (type_of(array) != type || array.shape(1) != depth) {
      throw std::invalid_argument("the parts of a matrix must agree in type and depth");
    }
    parts.push_back({static_cast<const char*>(array.data()), int(array.shape(0)),
                     scales.empty() ? nullptr : checked(scales[parts.size()], array, sparse)});
  }
  const nb::gil_scoped_release release;
  if (sparse) return std::make_shared<SparseMatrix>(isa, type, parts[0], depth);
  return std::make_shared<DenseMatrix>(isa, type, parts, depth, gated);
}

}  // namespace

NB_MODULE(native, m) {
  // Objects that a daemon thread or MLX's queue still holds at exit are no fault of the user's.
  nb::set_leak_warnings(false);

  nb::class_<Isa>(m, "Isa").def_ro("name", &Isa::name);
  m.def("supported_isas", &supported_isas, nb::rv_policy::reference);
  m.def("set_thread_count", &set_thread_count, nb::call_guard<nb::gil_scoped_release>());
  m.def("thread_count", &thread_count);

  nb::enum_<Activation>(m, "Activation")
      .value("none", Activation::none)
      .value("relu", Activation::relu)
      .value("gelu", Activation::gelu)
      .value("gelu_tanh", Activation::gelu_tanh)
      .value("silu", Activation::silu);

  // Kernels get their own reference to these, so that MLX's thread can drop it without the GIL.
  struct MatrixRef {
    std::shared_ptr<Matrix> matrix;
  };
  struct LayoutRef {
    std::shared_ptr<Layout> layout;
  };
  struct SlotsRef {
    std::shared_ptr<std::vector<int>> slots;
  };
  nb::class_<MatrixRef>(m, "Matrix");
  nb::class_<LayoutRef>(m, "Layout");
  nb::class_<SlotsRef>(m, "Slots");

  m.def("matrix",
        [](const Isa& isa, const std::vector<HostMatrix>& parts, const std::vector<Scales>& scales,
           bool gated, bool sparse) { return MatrixRef{pack(isa, parts, scales, gated, sparse)}; });
  m.def(
      "layout",
      [](const std::vector<int>& query_counts, std::vector<std::vector<int>> key_slots, bool causal,
         int window, std::optional<int> first_query) {
        return LayoutRef{std::make_shared<Layout>(query_counts, std::move(key_slots), causal,
                                                  window, first_query)};
      },
      "query_counts"_a, "key_slots"_a, "causal"_a, "window"_a, "first_query"_a.none());
  m.def("slots", [](std::vector<int> slots) {
    return SlotsRef{std::make_shared<std::vector<int>>(std::move(slots))};
  });

  m.def("take", &take);
  m.def(
      "linear",
      [](const mx::array& x, const MatrixRef& ref, const MaybeArray& norm, float epsilon,
         Activation activation, const MaybeArray& residual) {
        return linear(x, ref.matrix, norm, epsilon, activation, residual);
      },
      "x"_a, "matrix"_a, "norm"_a.none(), "epsilon"_a, "activation"_a, "residual"_a.none());
  m.def("grow", &grow, "cache"_a.none(), "planes"_a, "capacity"_a, "size"_a);
  m.def("store", [](const mx::array& cache, const mx::array& projected, const SlotsRef& ref) {
    return store(cache, projected, ref.slots);
  });
  m.def(
      "attend",
      [](const Isa& isa, const mx::array& projected, const MaybeArray& cache, const LayoutRef& ref,
         int heads,
         const MaybeArray& bias) { return attend(isa, projected, cache, ref.layout, heads, bias); },
      "isa"_a, "projected"_a, "cache"_a.none(), "layout"_a, "heads"_a, "bias"_a.none());
  m.def("rank", &rank);
  m.def("fuse", &fuse);
}
