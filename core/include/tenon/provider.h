// The C boundary between Tenon (the host) and an execution provider.
//
// A provider is a table: in a shared library that exports TenonProviderEntry and links nothing of
// Tenon's, or in the application. Text is UTF-8. Unless a field says otherwise, a pointer handed to
// a callback is valid until that callback returns.
//
// A struct that starts with `size` grows by appending fields. Its owner sets `size` to the sizeof
// that it was compiled with. The other side touches no field past that size, and treats such fields
// as zero. TenonKernelDef grows likewise, with its size in `kernel_size`. No other struct changes.

#ifndef TENON_PROVIDER_H_
#define TENON_PROVIDER_H_

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define TENON_ABI_VERSION 1
#define TENON_MAX_RANK 16

#ifndef TENON_EXPORT
#ifdef _WIN32
#define TENON_EXPORT __declspec(dllexport)
#else
#define TENON_EXPORT __attribute__((visibility("default")))
#endif
#endif

// A failure. Functions that can fail return one, or NULL on success; the receiver owns it.
typedef struct TenonError TenonError;

typedef int32_t TenonCode;
enum {
  TENON_INVALID_ARGUMENT = 1,  // An input, an option or an operand is wrong.
  TENON_INVALID_MODEL = 2,     // The model breaks ONNX's rules.
  TENON_UNSUPPORTED = 3,       // Valid, but nothing here implements it.
  TENON_FILE_ERROR = 4,
  TENON_OUT_OF_MEMORY = 5,  // Also past the session's limit.
  TENON_PROVIDER_ERROR = 6,
  TENON_INTERNAL_ERROR = 7,
  TENON_CANCELLED = 8  // By the caller, or by the run's timeout.
};

// Numbered as in ONNX's TensorProto.
typedef int32_t TenonElementType;
enum {
  TENON_UNDEFINED = 0,
  TENON_FLOAT32 = 1,
  TENON_UINT8 = 2,
  TENON_INT8 = 3,
  TENON_UINT16 = 4,
  TENON_INT16 = 5,
  TENON_INT32 = 6,
  TENON_INT64 = 7,
  TENON_STRING = 8,  // Each element is a TenonString.
  TENON_BOOL = 9,    // One byte, 0 or 1.
  TENON_FLOAT16 = 10,
  TENON_FLOAT64 = 11,
  TENON_UINT32 = 12,
  TENON_UINT64 = 13,
  TENON_COMPLEX64 = 14,
  TENON_COMPLEX128 = 15,
  TENON_BFLOAT16 = 16,
  TENON_FLOAT8E4M3FN = 17,
  TENON_FLOAT8E4M3FNUZ = 18,
  TENON_FLOAT8E5M2 = 19,
  TENON_FLOAT8E5M2FNUZ = 20,
  TENON_UINT4 = 21,
  TENON_INT4 = 22,
  TENON_FLOAT4E2M1 = 23,
  TENON_FLOAT8E8M0 = 24,
  TENON_UINT2 = 25,
  TENON_INT2 = 26,
  TENON_FLOAT6E2M3 = 27,
  TENON_FLOAT6E3M2 = 28
};

// A kernel's strings may point into its inputs, attributes or scratch. The host copies the text.
typedef struct TenonString {
  const char* data;
  size_t length;
} TenonString;

typedef struct TenonEntry {
  const char* key;
  const char* value;
} TenonEntry;

// A sequence, a map or an empty optional is a container. Containers reuse TenonTensor: `dims[0]`
// counts the items, `type` is that of the elements inside, and `data` is an array of `const
// TenonTensor*`. An optional that has a value is that value. A kernel is offered only the kinds of
// input that its TenonKernelDef names.
enum {
  TENON_KIND_TENSOR = 0,
  TENON_KIND_SEQUENCE = 1,
  TENON_KIND_MAP = 2,  // Two vectors of one length: the keys, and the values.
  TENON_KIND_NONE = 3  // An optional without a value.
};

enum {
  TENON_CONSTANT = 1,   // The same on every run.
  TENON_ON_DEVICE = 2,  // In a run, `data` is a handle from TenonDevice.allocate.
  TENON_OPTIONAL = 4,   // In a run, its kind may be TENON_KIND_NONE.
  // A constant that the model stores without its zeros. Only a kernel with `sparse_inputs` sees
  // one, and only before the run. `data` is two `const TenonTensor*`, both aligned vectors: the
  // values, and as int64 their rising positions in row-major order. TenonHost.constant makes it
  // dense.
  TENON_SPARSE = 8,
  // A float32 constant that the model stores in 16 bits. Only a kernel with `narrow_inputs` sees
  // one, and only before the run. `data` is one `const TenonTensor*`, of float16 or bfloat16 and
  // perhaps unaligned. TenonHost.constant widens it.
  TENON_NARROW = 16
};

// A dense row-major array, or before the run what is known of one.
typedef struct TenonTensor {
  uint32_t size;
  uint32_t flags;
  const char* name;  // Of an attribute, or of a value before the run. Never NULL.
  int32_t kind;
  TenonElementType type;
  int64_t rank;         // -1 if not known before the run.
  const int64_t* dims;  // Negative if not known before the run.
  // In a run, aligned to the element size. Before it, only attributes and constants have data, and
  // a constant's lies unaligned in the model file until TenonHost.constant is called.
  void* data;
  // A cache may have room to grow. Its elements then lie as if the axis `spare_axis` were longer by
  // `spare`. That is 0 except for the operands that TenonKernel.spare_inputs and .extends name.
  int64_t spare_axis;
  int64_t spare;
} TenonTensor;

typedef struct TenonTensors {
  const TenonTensor* const* items;  // NULL for an operand that the node leaves out.
  size_t count;
} TenonTensors;

// One operator, or one claimed subgraph. Within a call, one value is one TenonTensor, so the
// edges of a subgraph are found by comparing pointers.
typedef struct TenonNode {
  uint32_t size;
  int32_t opset;  // The version at which the model imports `domain`.
  const char* name;
  const char* domain;  // "" for ONNX's own.
  const char* op;
  // The attributes that the model gives, as named tensors. A number or a string has rank 0, and a
  // list has rank 1.
  TenonTensors attributes;
  TenonTensors inputs;
  TenonTensors outputs;
  // A subgraph's nodes, in running order. In a run, inner values have their shapes and no data.
  const struct TenonNode* const* body;
  size_t body_count;
  // The operator's defaults at this opset, for the attributes that are one number or string. A
  // default applies if `attributes` lacks its name. If a name occurs twice, the first one holds.
  TenonTensors defaults;
} TenonNode;

typedef struct TenonHost TenonHost;

enum {
  TENON_HAS_CACHE = 1,  // What is given to TenonHost.save may be kept.
  TENON_IS_TIMED = 2,   // The run is being profiled, so TenonHost.report_time is wanted.
  // The session only makes a saved plan. It runs nothing and uses no device, so this machine may
  // lack the hardware that the options name.
  TENON_COMPILE_ONLY = 4,
  // The session opens a saved plan, whose nodes the provider has accepted before.
  TENON_FROM_PLAN = 8
};

// The context that the host passes to every callback of a provider.
typedef struct TenonCall {
  uint32_t size;
  int32_t threads;        // The session's thread count.
  const TenonHost* host;  // Valid as long as the provider is loaded.
  void* provider;         // From TenonProviderDef.create.
  void* run;              // From TenonProviderDef.start_run; NULL outside a run.
  const TenonNode* node;  // NULL in callbacks that are not about a node.
  uint32_t flags;
} TenonCall;

typedef void (*TenonTask)(void* user, int64_t index, int32_t worker);
typedef void (*TenonSubcall)(void* user, int64_t index, const TenonCall* call);

// The host's services. Inside a task, only `error` and `log` may be called, and `scratch` by one
// task at a time. A service that allocates returns NULL when there is no memory. If the callback
// then fails with TENON_OUT_OF_MEMORY, the host reports its own reason.
struct TenonHost {
  uint32_t size;
  // Copies the message. Never returns NULL.
  TenonError* (*error)(TenonCode code, const char* message);
  void (*log)(const TenonCall* call, const char* message);
  // Runs `task` for each index below `count` and waits. No two tasks with the same `worker`, which
  // is below `call->threads`, run at once. Worker numbers belong to the call, so a loop that one of
  // these tasks starts on the same call runs serially. See `parallel_calls` for nested parallelism.
  void (*parallel_for)(const TenonCall* call, int64_t count, TenonTask task, void* user);
  // Aligned to 64 bytes; freed when the callback returns.
  void* (*scratch)(const TenonCall* call, size_t bytes);
  // Before the run: the aligned data of a constant among the node's inputs.
  const void* (*constant)(const TenonCall* call, const TenonTensor* input);
  // In `prepare`: memory for the constant in the provider's own layout, aligned to 64 bytes and
  // alive as long as the session. Nodes that pack one constant under one `layout` name share the
  // memory, and only the first sees `*fresh` set and fills it. The host may then drop the
  // original: in a run, this input has its shape but perhaps no data.
  void* (*pack)(const TenonCall* call, const TenonTensor* input, const char* layout, size_t bytes,
                int32_t* fresh);
  // In `infer`: states an output's type and shape, with -1 for what is not known. In `run`: also
  // allocates it, which is needed only where the shape depends on the data and the host therefore
  // left `data` NULL.
  TenonError* (*shape_output)(const TenonCall* call, size_t index, TenonElementType type,
                              int64_t rank, const int64_t* dims);
  // In `prepare` and `compile`: memory aligned to 64 bytes, and alive as long as the session.
  void* (*allocate)(const TenonCall* call, size_t bytes);
  // `save` keeps bytes on disk, and `load` gives them back in any later session of a provider with
  // the same name and `version`, or NULL. Without a version, nothing is kept. In `prepare` and
  // `compile`, a NULL key stands for the nodes, weights and shapes, and the options and devices.
  // What those two callbacks save or load also goes into a saved plan.
  const void* (*load)(const TenonCall* call, const char* key, size_t* bytes);
  void (*save)(const TenonCall* call, const char* key, const void* data, size_t bytes);
  // In a subgraph's `run`: when a device worked on this node of the body, in nanoseconds of
  // CLOCK_MONOTONIC.
  void (*report_time)(const TenonCall* call, size_t node, int64_t start, int64_t end);
  // Like `parallel_for`, but each task gets a call of its own. That call has its own scratch, which
  // is freed when the task returns, and its share of the threads for loops of its own.
  void (*parallel_calls)(const TenonCall* call, int64_t count, TenonSubcall task, void* user);
  // Like `pack`, for a finding about a constant, such as its largest element. The host keeps the
  // original.
  void* (*remember)(const TenonCall* call, const TenonTensor* input, const char* name, size_t bytes,
                    int32_t* fresh);
};

// A node made ready to run. The host zeroes this and sets `size`; `prepare` fills in the rest.
typedef struct TenonKernel {
  uint32_t size;
  // Bit i of item o: output o may be given the memory of input i, if it has that type and shape.
  uint32_t in_place[5];
  void* state;
  // Called from several threads at once, and not at all if every output is empty.
  TenonError* (*run)(const void* state, const TenonCall* call);
  void (*destroy)(void* state);  // Optional.
  const char* note;  // Optional: what `prepare` has chosen, for people. Alive as long as `state`.
  uint32_t spare_inputs;  // Bit i: input i may have spare room; see TenonTensor.
  // One bit i in item o: output o starts with the elements of input i, and is longer along one
  // axis. That output may have spare room. If it has the input's `data`, those elements are in
  // place.
  uint32_t extends[5];
  // Bit i: if input i has bools, any byte but 0 counts as true, and no such byte is passed on. That
  // spares the host from checking a model's input.
  uint32_t lenient_inputs;
} TenonKernel;

// One line of a provider's table.
typedef struct TenonKernelDef {
  const char* domain;
  const char* op;
  int32_t first_opset;
  int32_t last_opset;
  // Bit t: accepts nodes whose data has element type t. That is the type of the first input,
  // except in Where (the second) and in operators that only describe their output (its type).
  uint64_t types;
  uint32_t kinds;         // Bit k: accepts inputs of kind k besides tensors.
  uint32_t shape_inputs;  // Bit i: `infer` reads the data of input i, which stays on the host.
  const void* user;       // Passed to the functions below.
  // Optional. Declines a node by returning the reason.
  TenonError* (*check)(const void* user, const TenonCall* call);
  // NULL in a provider that compiles subgraphs.
  TenonError* (*prepare)(const void* user, const TenonCall* call, TenonKernel* kernel);
  // Only for an operator that the host does not know: calls shape_output for each output. It runs
  // while loading, when shapes may be unknown, and before each run of the kernel. An output that it
  // leaves without a size is the kernel's to shape.
  TenonError* (*infer)(const void* user, const TenonCall* call);
  // Bit i: input i may be TENON_SPARSE. Only the weights of MatMul, Gemm and Conv ever are.
  uint32_t sparse_inputs;
  uint32_t narrow_inputs;  // Bit i: input i may be TENON_NARROW. The same weights ever are.
} TenonKernelDef;

// Memory of the provider's own. The host moves tensors there for its kernels, except those whose
// data decide a shape, such as the second input of Reshape. Sizes are never zero.
typedef struct TenonDevice {
  uint32_t size;
  TenonError* (*allocate)(const TenonCall* call, size_t bytes, void** handle);
  void (*release)(void* provider, void* handle);
  TenonError* (*upload)(const TenonCall* call, void* handle, const void* source, size_t bytes);
  TenonError* (*download)(const TenonCall* call, void* target, void* handle, size_t bytes);
  // Optional, for a device that works on its own: the last call of a run that has not failed. It
  // waits for the run's work, and returns any failure that no download has.
  TenonError* (*wait)(const TenonCall* call);
} TenonDevice;

enum {
  // The host puts two nodes in one subgraph only if the same outputs of the model need them. That
  // gives more subgraphs, but a run that asks for some outputs can skip the others' subgraphs.
  TENON_SPLITS_BY_OUTPUT = 1,
  // What the provider packs and remembers holds no addresses and never changes, and it reads a
  // constant that it packs only to fill fresh memory. A saved plan then holds that memory in place
  // of the original, whose `data` is NULL under TENON_FROM_PLAN, and sessions share it.
  TENON_PACKS_PLAIN_DATA = 2,
  // `compile` takes a subgraph's constants into its code, except those that decide shapes. The host
  // neither uploads nor keeps them, so they have no data in a run, nor under TENON_FROM_PLAN.
  TENON_ABSORBS_CONSTANTS = 4,
  // Convolutions, pools and BatchNormalization, also as quantized groups, get the attribute
  // `channels_last` wherever their rank is known. The provider must test it.
  TENON_PREFERS_CHANNELS_LAST = 8,
  // A quantized group may end in any Relu or Clip. It then has the attributes `output.min` and
  // `output.max`, which bound the quantized result.
  TENON_CLAMPS_QUANTIZED_GROUPS = 16
};

// What a session's packed weights and compiled code are made for. The host zeroes this and sets
// `size`.
typedef struct TenonTarget {
  uint32_t size;
  // Options that state what the provider has found out by itself, such as the instruction set. A
  // saved plan is opened with them. They must live as long as the provider's state.
  const TenonEntry* options;
  size_t option_count;
  // This machine cannot pack for the target, so the plan must hold the original constants.
  int32_t needs_originals;
} TenonTarget;

// In TenonProviderDef.choose, a node that the provider does not want after all.
#define TENON_DECLINED (-1)

// Lives as long as the library. Everything after `kernel_size` is optional. Callbacks for one
// session's runs may come from several threads at once.
typedef struct TenonProviderDef {
  uint32_t size;
  uint32_t abi_version;  // TENON_ABI_VERSION, as the provider was built.
  const char* name;
  const TenonKernelDef* kernels;
  size_t kernel_count;
  size_t kernel_size;  // sizeof(TenonKernelDef)

  const char* version;        // The provider's own. Change it whenever saved bytes become outdated.
  const TenonEntry* options;  // Each option's name and help. The host refuses other names.
  size_t option_count;
  const char* (*devices)(void);  // One device to a line, in static storage.
  const TenonDevice* device;     // NULL: kernels work in the host's memory.

  // State for one session.
  TenonError* (*create)(const TenonCall* call, const TenonEntry* options, size_t count,
                        void** provider);
  void (*destroy)(void* provider);
  // State for one run. `finish_run` is called even if the run failed.
  TenonError* (*start_run)(const TenonCall* call, void** run);
  void (*finish_run)(void* provider, void* run);
  // If set, the host gathers the accepted nodes into as few subgraphs as form no cycle, and has
  // each prepared here as one node with a body.
  TenonError* (*compile)(const TenonCall* call, TenonKernel* kernel);
  uint32_t flags;  // TENON_SPLITS_BY_OUTPUT and the others above.
  // Sees each subgraph that the host proposes, before layouts change and products are lowered.
  // `parts` has a 0 for each node of the body. Other numbers split the subgraph, since only nodes
  // of one number stay together, and TENON_DECLINED leaves a node to the next provider. An error
  // declines them all. What remains of a changed subgraph is proposed again.
  TenonError* (*choose)(const TenonCall* call, int32_t* parts);
  // Called when a plan is saved.
  void (*describe_target)(void* provider, TenonTarget* target);
} TenonProviderDef;

// The one symbol that a provider exports. Returns NULL if it cannot serve this host.
TENON_EXPORT const TenonProviderDef* TenonProviderEntry(uint32_t host_abi_version);

#ifdef __cplusplus
}
#endif

#endif  // TENON_PROVIDER_H_
