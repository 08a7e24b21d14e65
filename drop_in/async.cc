// RunAsync, which returns at once and calls the program back from another thread.

#include <deque>
#include <mutex>
#include <thread>

#include "drop_in/run.h"

namespace tenon::drop_in {
namespace {

// A run that waits for its turn. It has its own copy of all that it reads.
struct Job {
  void Execute() {
    OrtStatus* status = nullptr;
    try {
      const auto c_string = [](const std::string& name) { return name.c_str(); };
      Run(*model, &options,
          {tenon::detail::Convert(input_names, c_string),
           tenon::detail::Convert(inputs, [](const OrtValue& value) { return &value; }),
           tenon::detail::Convert(output_names, c_string), outputs});
    } catch (...) {
      status = StatusOfException();
    }
    // Once it is called back, the program may free its buffers and operators, or exit.
    inputs.clear();
    model.reset();
    callback(user, outputs.data(), status == nullptr ? outputs.size() : 0, status);
  }

  std::shared_ptr<const OpenModel> model;
  OrtRunOptions options;
  std::vector<std::string> input_names;
  std::vector<OrtValue> inputs;
  std::vector<std::string> output_names;
  std::span<OrtValue*> outputs;
  RunAsyncCallbackFn callback;
  void* user;
};

// Starts jobs in their order, on at most one thread for each processor. A thread ends when it finds
// no job, so an idle process has none.
class JobQueue {
 public:
  void Push(Job job) {
    const std::scoped_lock lock(mutex_);
    // A second thread lets one callback wait for another run.
    if (threads_ < std::max(std::thread::hardware_concurrency(), 2U)) {
      std::thread([this] { Work(); }).detach();
      ++threads_;
    }
    jobs_.push_back(std::move(job));
  }

 private:
  void Work() {
    while (std::optional<Job> job = Pop()) job->Execute();
  }

  std::optional<Job> Pop() {
    const std::scoped_lock lock(mutex_);
    if (jobs_.empty()) {
      --threads_;
      return std::nullopt;
    }
    Job job = std::move(jobs_.front());
    jobs_.pop_front();
    return job;
  }

  std::mutex mutex_;
  std::deque<Job> jobs_;
  unsigned threads_ = 0;
};

JobQueue& TheQueue() {
  static auto* const kQueue = new JobQueue;  // Never destroyed, since its threads may outlive main.
  return *kQueue;
}

}  // namespace

void DefineAsyncEntries(OrtApi& api) {
  Define(api.RunAsync,
         [](OrtSession& session, const OrtRunOptions* options, const char* const* input_names,
            const OrtValue* const* inputs, size_t input_count, const char* const* output_names,
            size_t output_count, OrtValue** outputs, RunAsyncCallbackFn callback, void* user) {
           Require(callback != nullptr, "the callback is null");
           const RunRequest request =
               ReadRequest(input_names, inputs, input_count, output_names, output_count, outputs);
           Job job = {.model = session.model,
                      .options = options != nullptr ? *options : OrtRunOptions(),
                      .input_names = {request.input_names.begin(), request.input_names.end()},
                      .output_names = {request.output_names.begin(), request.output_names.end()},
                      .outputs = request.outputs,
                      .callback = callback,
                      .user = user};
           for (const OrtValue* input : request.inputs) job.inputs.push_back(*input);
           TheQueue().Push(std::move(job));
         });
}

}  // namespace tenon::drop_in
