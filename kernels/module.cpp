// Python bindings.

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include "dispatch.h"
#include "ops.h"
#include "threads.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace t5spec;

namespace {

using HostMatrix = nb::ndarray<nb::ro, nb::ndim<2>, nb::c_contig, nb::device::cpu>;

// NumPy has no bfloat16, so those weights come as their bits.
WeightType type_of(const HostMatrix& part) {
  if (part.dtype() == nb::dtype<float>()) return WeightType::float32;
  if (part.dtype() == nb::dtype<uint16_t>()) return WeightType::bfloat16;
  throw std::invalid_argument("weights must be float32, or bfloat16 bits as uint16");
}

std::shared_ptr<Matrix> pack(const Isa& isa, const std::vector<HostMatrix>& arrays, bool gated) {
  std::vector<MatrixPart> parts;
  for (const HostMatrix& array : arrays) {
    if (type_of(array) != type_of(arrays[0]) || array.shape(1) != arrays[0].shape(1)) {
      throw std::invalid_argument("the parts of a matrix must agree in type and depth");
    }
    parts.push_back({static_cast<const char*>(array.data()), int(array.shape(0))});
  }
  if (parts.empty() || arrays[0].size() == 0) throw std::invalid_argument("the matrix is empty");
  const nb::gil_scoped_release release;
  return std::make_shared<Matrix>(isa, type_of(arrays[0]), parts, arrays[0].shape(1), gated);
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
  struct MatrixRef { std::shared_ptr<Matrix> matrix; };
  struct LayoutRef { std::shared_ptr<Layout> layout; };
  struct SlotsRef { std::shared_ptr<std::vector<int>> slots; };
  nb::class_<MatrixRef>(m, "Matrix");
  nb::class_<LayoutRef>(m, "Layout");
  nb::class_<SlotsRef>(m, "Slots");

  m.def("matrix", [](const Isa& isa, const std::vector<HostMatrix>& parts, bool gated) {
    return MatrixRef{pack(isa, parts, gated)};
  });
  m.def("layout", [](const std::vector<int>& query_counts, std::vector<std::vector<int>> key_slots,
                     bool causal, int window) {
    return LayoutRef{std::make_shared<Layout>(query_counts, std::move(key_slots), causal, window)};
  });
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
         int heads, const MaybeArray& bias) {
        return attend(isa, projected, cache, ref.layout, heads, bias);
      },
      "isa"_a, "projected"_a, "cache"_a.none(), "layout"_a, "heads"_a, "bias"_a.none());
  m.def("rank", &rank);
  m.def("fuse", &fuse);
}
