#pragma once

#include <string>
#include <vector>

#include "dqn/cuda/cuda_backend.h"

namespace dqn::cuda {

// It only notes what it is told to do. When a result is needed, all of that runs as one graph.
class CudaPass final : public Pass {
 public:
  CudaPass(Context& context, int usual_states);
  ~CudaPass() override;

  void Load(const Stacks& stacks) override;
  void Forward(Array weights) override;
  std::span<const float> Outputs(Array weights) override;
  std::vector<float> Activations(int layer) override;
  void RunLoss(const Objective& objective, std::span<const Transition> transitions, Pass& next,
               Array target) override;
  void SetOutputGradient(std::span<const float> d_outputs) override;
  void Backward() override;

  // Runs what was noted, and waits for it.
  void Flush();
  // Queues what was noted and then what `queue` queues, for which `key` stands.
  void FinishUpdate(const Update& update, const std::string& key,
                    const std::function<void(const UpdateOrder*)>& queue);

  int states() const { return states_; }
  const SampleResult* scores() const { return scores_.data(); }

 private:
  // The steps that can be noted. A string of them is a graph's key.
  static constexpr char kInputs = 'i';
  static constexpr char kOnline = 'o';
  static constexpr char kTarget = 't';
  static constexpr char kLoss = 'l';
  static constexpr char kLossWithoutTarget = 'n';
  static constexpr char kBackward = 'b';

  // What changes from one run of a graph to the next.
  struct Arguments {
    Objective* objective;
    UpdateOrder* order;
    const uint8_t** frames;
    Transition* transitions;
    float* noise;  // Online and target.
    size_t words;
  };

  struct Inbox {
    Memory<Word> arguments, loose_frames;
  };

  struct LayerMemory {
    Memory<float> unfolded, outputs, d_outputs, noisy_weights;
  };

  void Reserve(int states);
  Arguments ArgumentsIn(Word* block) const;
  Arguments on_host() { return ArgumentsIn(arguments_.data()); }
  Arguments on_device() const { return ArgumentsIn(inboxes_[inbox_].arguments.data()); }
  void Launch(const std::string& key, const std::function<void()>& queue);
  std::string Stage();
  States StatesOnDevice() const;
  const float* WeightsOf(size_t layer, Array weights) const;
  const float* NoiseOf(size_t layer, Array weights) const;

  void QueueProduct(Product product, const Memory<float>& pieces);
  void QueueUnfold(size_t layer);
  void QueueInputs();
  void QueueSteps();
  void QueueForward(Array weights);
  void QueueLoss(Array target);
  void QueueBackward();
  void QueueInputGradient(size_t layer);
  void QueueWeightGradient(size_t layer);

  Context& context_;
  Device& device_;
  const Layout& layout_;
  int id_;

  std::string steps_;  // Noted, and not yet run.
  Stacks unsent_;
  CudaPass* next_ = nullptr;  // While a loss is among the steps.
  int states_ = 0;
  int padded_states_ = 0;  // Forward runs these.

  int capacity_ = 0;
  std::vector<Word> arguments_;
  std::array<Inbox, 2> inboxes_;  // One is filled while the last update reads the other.
  size_t inbox_ = 0;
  bool in_flight_ = false;  // An update that reads this inbox was launched.
  std::vector<LayerMemory> layers_;
  Memory<float> d_unfolded_;
  std::array<Memory<float>, 2> pieces_;     // Of products: in the pass's order, and beside it.
  std::array<Mirrored<float>, 2> outputs_;  // Online and target.
  Memory<SampleResult> scores_;
};

}  // namespace dqn::cuda
