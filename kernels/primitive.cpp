#include "primitive.h"

#include <algorithm>
#include <stdexcept>
#include <unordered_map>

#include "memory.h"
#include "mlx/backend/cpu/encoder.h"
#include "mlx/ops.h"
#include "mlx/primitives.h"

namespace t5spec {
namespace {

class TunedOp : public mx::UnaryPrimitive {
 public:
  TunedOp(const char* name, Kernel kernel, bool in_place)
      : UnaryPrimitive(mx::default_stream(mx::Device::cpu)),
        kernel(std::make_shared<Kernel>(std::move(kernel))),
        in_place(in_place),
        name_(name) {}

  void eval_cpu(const std::vector<mx::array>& inputs, mx::array& out) override {
    if (in_place) {
      out.copy_shared_buffer(inputs[0]);
    } else {
      out.set_data(mx::allocator::malloc(out.nbytes()));
    }
    std::vector<void*> data;
    for (const mx::array& input : inputs) data.push_back(const_cast<char*>(input.data<char>()));
    mx::cpu::get_command_encoder(stream()).dispatch(
        [kernel = kernel, data = std::move(data), to = out.data<float>()] {
          (*kernel)(data.data(), to);
        });
  }

  void eval_gpu(const std::vector<mx::array>&, mx::array&) override {
    throw std::runtime_error("t5spec's kernels run on the CPU only");
  }

  const char* name() const override { return name_; }

  const std::shared_ptr<Kernel> kernel;
  const bool in_place;

 private:
  const char* name_;
};

bool is_pending(const mx::array& array) { return array.status() == mx::array::unscheduled; }

const TunedOp* pending_op(const mx::array& array) {
  if (!is_pending(array) || !array.has_primitive()) return nullptr;
  return dynamic_cast<const TunedOp*>(&array.primitive());
}

bool is_row_major(const mx::array& array) {
  return is_pending(array) ? pending_op(array) != nullptr : array.flags().row_contiguous;
}

mx::array make_array(const char* name, mx::Shape shape, std::vector<mx::array> inputs,
                     Kernel kernel, bool in_place) {
  for (mx::array& input : inputs) {
    if (!is_row_major(input)) input = mx::contiguous(input, false, mx::Device::cpu);
  }
  return mx::array(std::move(shape), mx::float32,
                   std::make_shared<TunedOp>(name, std::move(kernel), in_place), std::move(inputs));
}

// Pending kernels in dependency order. Their results share a few reused buffers.
class Program {
 public:
  Program(const mx::array& result, std::vector<mx::array>& inputs) {
    std::unordered_map<uintptr_t, int> seen;
    add(result, inputs, seen);
    assign_buffers();
  }

  void operator()(void* const* inputs, float* out) const {
    thread_local Scratch scratch;
    float* buffers = scratch.floats(scratch_size_);
    std::vector<void*> data(values_.size()), arguments;
    for (size_t i = 0; i < values_.size(); ++i) {
      const Value& value = values_[i];
      if (!value.kernel) {
        data[i] = inputs[value.place];
        continue;
      }
      arguments.clear();
      for (int argument : value.arguments) arguments.push_back(data[argument]);
      const bool is_result = i + 1 == values_.size();
      data[i] = value.in_place ? arguments[0] : is_result ? out : buffers + value.place;
      (*value.kernel)(arguments.data(), static_cast<float*>(data[i]));
    }
  }

 private:
  struct Value {
    std::shared_ptr<Kernel> kernel;  // null for an input of the program
    std::vector<int> arguments;
    bool in_place = false;
    size_t size = 0;
    size_t place = 0;  // an index into the inputs, or an offset into the scratch
    int last_use = 0;
  };

  int add(const mx::array& array, std::vector<mx::array>& inputs,
          std::unordered_map<uintptr_t, int>& seen) {
    if (auto known = seen.find(array.id()); known != seen.end()) return known->second;
    Value value;
    if (const TunedOp* op = pending_op(array)) {
      value = {
          .kernel = op->kernel, .in_place = op->in_place, .size = round_up(array.size(), kAlign)};
      for (const mx::array& input : array.inputs())
        value.arguments.push_back(add(input, inputs, seen));
      for (int argument : value.arguments) values_[argument].last_use = values_.size();
    } else {
      value.place = inputs.size();
      inputs.push_back(array);
    }
    values_.push_back(std::move(value));
    return seen[array.id()] = values_.size() - 1;
  }

  void assign_buffers() {
    std::vector<Value*> tenants;  // the latest value in each buffer
    for (int i = 0; i + 1 < int(values_.size()); ++i) {
      Value& value = values_[i];
      if (!value.kernel || value.in_place) continue;
      const auto vacated = std::ranges::find_if(tenants, [&](const Value* tenant) {
        return tenant->last_use < i && tenant->size == value.size;
      });
      if (vacated != tenants.end()) {
        value.place = (*vacated)->place;
        *vacated = &value;
      } else {
        value.place = scratch_size_;
        scratch_size_ += value.size;
        tenants.push_back(&value);
      }
    }
  }

  static constexpr size_t kAlign = 16;
  std::vector<Value> values_;
  size_t scratch_size_ = 0;
};

}  // namespace

mx::array defer(const char* name, mx::Shape shape, std::vector<mx::array> inputs, Kernel kernel) {
  return make_array(name, std::move(shape), std::move(inputs), std::move(kernel), false);
}

mx::array defer_update(const char* name, std::vector<mx::array> inputs, Kernel kernel) {
  if (is_pending(inputs[0]) || !is_row_major(inputs[0])) {
    throw std::invalid_argument("only an evaluated, contiguous array can be updated in place");
  }
  mx::Shape shape = inputs[0].shape();
  return make_array(name, std::move(shape), std::move(inputs), std::move(kernel), true);
}

mx::array fuse(const mx::array& result) {
  const TunedOp* last = pending_op(result);
  if (!last || last->in_place) return result;
  std::vector<mx::array> inputs;
  Program program(result, inputs);
  return defer("Fused", result.shape(), std::move(inputs), std::move(program));
}

}  // namespace t5spec
