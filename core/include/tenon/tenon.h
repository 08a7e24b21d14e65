// The session API: open an ONNX model and run it.
//
// Errors, element types and TenonTensor are those of provider.h, and so are the conventions: set
// `size` to the struct's sizeof, and leave unused fields zero. Every function is thread-safe, and
// the Release functions accept NULL. Paths are in UTF-8, also on Windows.

#ifndef TENON_TENON_H_
#define TENON_TENON_H_

#include "tenon/provider.h"

#ifdef __cplusplus
extern "C" {
#endif

TENON_EXPORT const char* TenonVersion(void);

// A message of TENON_INVALID_MODEL has these words if the bytes are no ONNX model at all.
#define TENON_NOT_A_MODEL "not a valid ONNX model"

TENON_EXPORT TenonCode TenonErrorCode(const TenonError* error);
TENON_EXPORT const char* TenonErrorMessage(const TenonError* error);
TENON_EXPORT void TenonErrorRelease(TenonError* error);

// ---- Runtimes

// A runtime owns the worker threads and the loaded providers. Wherever a function asks for one,
// NULL stands for the default runtime of the process. A session keeps its runtime alive.
typedef struct TenonRuntime TenonRuntime;

typedef struct TenonRuntimeOptions {
  uint32_t size;
  void (*log)(void* user, const char* message);  // Without it, nothing is logged.
  void* log_user;
} TenonRuntimeOptions;

TENON_EXPORT TenonError* TenonRuntimeCreate(const TenonRuntimeOptions* options,
                                            TenonRuntime** runtime);
TENON_EXPORT void TenonRuntimeRelease(TenonRuntime* runtime);

// Makes a table of the application's own known by its name, like a library's. It must outlive the
// runtime. Fails if there is a provider of that name already.
TENON_EXPORT TenonError* TenonRuntimeAddProvider(TenonRuntime* runtime,
                                                 const TenonProviderDef* provider);

// Receives a library's path, or the name of a provider that has none, and either its table or why
// it did not load.
typedef void (*TenonProviderVisitor)(void* user, const char* path, const TenonProviderDef* provider,
                                     const char* problem);

// Visits the provider with this name or path or, if it is NULL, those that were added or linked in
// and every libtenon_NAME.so on TENON_PROVIDER_PATH and beside libtenon.
TENON_EXPORT TenonError* TenonRuntimeVisitProviders(TenonRuntime* runtime, const char* name,
                                                    TenonProviderVisitor visit, void* user);

// ---- Values

// A reference-counted tensor or container. It may outlive the session that made it.
typedef struct TenonValue TenonValue;

// Refers to the caller's memory, which must outlive the value and be aligned to its elements. The
// text of strings must outlive it too. In an input of bool, any byte but zero is true.
TENON_EXPORT TenonError* TenonValueWrap(TenonElementType type, int64_t rank, const int64_t* dims,
                                        void* data, TenonValue** value);
// Owns new memory, which is uninitialized except that strings are empty.
TENON_EXPORT TenonError* TenonValueAllocate(TenonElementType type, int64_t rank,
                                            const int64_t* dims, TenonValue** value);
// Copies a serialized TensorProto, with its name.
TENON_EXPORT TenonError* TenonValueParse(const void* bytes, size_t length, TenonValue** value);
// A container of one of the kinds in provider.h, which shares the items' data. A sequence holds
// tensors or maps. `type` is that of the tensors, or of the maps' values.
TENON_EXPORT TenonError* TenonValueCompose(int32_t kind, TenonElementType type,
                                           TenonValue* const* items, size_t count,
                                           TenonValue** value);
// A new value that shares the data of one item of a container.
TENON_EXPORT TenonError* TenonValueItem(const TenonValue* container, size_t index,
                                        TenonValue** value);
TENON_EXPORT const TenonTensor* TenonValueTensor(const TenonValue* value);
TENON_EXPORT void TenonValueRetain(TenonValue* value);
TENON_EXPORT void TenonValueRelease(TenonValue* value);

// ---- Sessions

// A model ready to run. Several threads may run one session at once.
typedef struct TenonSession TenonSession;

typedef struct TenonProviderChoice {
  const char* name;  // Or, if it has a slash or ends in ".so" or ".dll", the path of a library.
  const TenonEntry* options;
  size_t option_count;
} TenonProviderChoice;

typedef struct TenonInputShape {
  const char* name;
  int64_t rank;
  const int64_t* dims;
} TenonInputShape;

// The size of every free dimension of an input that has this name, such as "batch".
typedef struct TenonDimension {
  const char* name;
  int64_t size;
  int32_t is_denotation;  // `name` is one of ONNX's denotations, such as "DATA_BATCH", in any case.
} TenonDimension;

// Takes the place of an initializer of the main graph, which must have the same type and shape. The
// model's own data is not read, so its external file may be missing.
typedef struct TenonInitializer {
  const char* name;
  const TenonValue* value;
  int32_t may_be_unused;  // It is no error if the model has no such initializer.
} TenonInitializer;

// The contents of a file of external data, for the tensors whose location is `name`.
typedef struct TenonFile {
  const char* name;
  const void* bytes;
  size_t length;
} TenonFile;

enum {
  TENON_NO_OPTIMIZE = 1,  // Run the nodes as the model has them.
  TENON_NO_FALLBACK = 2,  // Fail rather than give `cpu` what the chosen providers decline.
  TENON_LEND_MODEL = 4,   // The bytes or files stay unchanged while the session lives.
  // Open a model that imports a newer opset than Tenon knows, and give each operator the newest
  // meaning that Tenon knows. The result is wrong if that opset has changed the meaning.
  TENON_ALLOW_NEWER_OPSETS = 8,
  // Open a saved plan in spite of `memory_limit`, which otherwise marks the model as untrusted.
  TENON_TRUST_PLAN = 16
};

typedef struct TenonSessionOptions {
  uint32_t size;
  uint32_t flags;
  TenonRuntime* runtime;
  int32_t threads;                       // 0: one for each processor that the process may use.
  const TenonProviderChoice* providers;  // In order of priority; `cpu` comes last unless listed.
  size_t provider_count;
  const TenonInputShape* shapes;  // Fixes these inputs' dimensions before optimizing.
  size_t shape_count;
  // Where external data is; by default, the folder of the model's file. For bytes, it may also be
  // the path of the file that they were read from.
  const char* data_folder;
  // Where providers' compiled subgraphs are kept; "" for nowhere. By default $TENON_CACHE, or else
  // tenon/compiled in the user's cache folder.
  const char* cache_folder;
  // Values that nodes of the main graph make, which become outputs after the model's own. No fusion
  // then hides them. Other names are ignored.
  const char* const* extra_outputs;
  size_t extra_output_count;
  // The most bytes of tensors that the session and all its runs may hold at once; 0 for no limit.
  size_t memory_limit;
  // The names of rewrites that the optimizer must not apply, such as "FuseAttention".
  const char* const* disabled_rewrites;
  size_t disabled_rewrite_count;
  const TenonDimension* dimensions;  // Fixed before optimizing. `shapes` has the last word.
  size_t dimension_count;
  // These two count as parts of the model: they are needed after opening only if it is lent.
  const TenonInitializer* initializers;
  size_t initializer_count;
  const TenonFile* files;
  size_t file_count;
  // Tables of the application's own, for this session alone. They come before `providers`, and must
  // outlive the session and its values on devices.
  const TenonProviderDef* const* own_providers;
  size_t own_provider_count;
  // Receives what the user should know although the session opens, such as that a chosen provider
  // takes no node. Without it, those messages go to the runtime's log.
  void (*warn)(void* user, const char* message);
  void* warn_user;
} TenonSessionOptions;

// These open a model or a saved plan. `options` may be NULL. Unless lent, the model is not needed
// once they return.
TENON_EXPORT TenonError* TenonSessionOpen(const char* path, const TenonSessionOptions* options,
                                          TenonSession** session);
TENON_EXPORT TenonError* TenonSessionOpenBytes(const void* bytes, size_t length,
                                               const TenonSessionOptions* options,
                                               TenonSession** session);
TENON_EXPORT void TenonSessionRelease(TenonSession* session);

// These do the work of opening a model, and save the result as a plan, whole or not at all. The
// plan keeps its providers and the options that change the model. If it does not fit a later
// session, that compiles the model again where it still can, and otherwise fails.
TENON_EXPORT TenonError* TenonCompile(const char* path, const TenonSessionOptions* options,
                                      const char* plan_path);
TENON_EXPORT TenonError* TenonCompileBytes(const void* bytes, size_t length,
                                           const TenonSessionOptions* options,
                                           const char* plan_path);

// An input or output of the model.
typedef struct TenonPort {
  uint32_t size;
  TenonElementType type;
  const char* name;
  int64_t rank;                  // -1 if not known.
  const int64_t* dims;           // -1 where free.
  const char* const* dim_names;  // "" where unnamed.
  int32_t has_default;           // An initializer stands in if a run leaves this input out.
  int32_t kind;                  // Of a container, `rank` is -1.
  int32_t is_optional;  // It may be of TENON_KIND_NONE, which an input is if a run leaves it out.
  TenonElementType key_type;  // Of a map, or of the maps in a sequence.
} TenonPort;

// A node of the optimized graph. Which nodes there are may change with any version.
typedef struct TenonStep {
  uint32_t size;
  int32_t depth;  // How many branches and subgraphs enclose it. They precede their nodes.
  const char* name;
  const char* domain;
  const char* op;
  const char* provider;        // "" for views, shapes and control flow, which the host runs.
  const TenonEntry* refusals;  // Each provider that declined it, and why.
  size_t refusal_count;
  const char* note;  // What its kernel has chosen, for people; or "".
} TenonStep;

// Each returns NULL past the last index. What they return lives as long as the session.
TENON_EXPORT const TenonPort* TenonSessionInput(const TenonSession* session, size_t index);
TENON_EXPORT const TenonPort* TenonSessionOutput(const TenonSession* session, size_t index);
TENON_EXPORT const TenonStep* TenonSessionStep(const TenonSession* session, size_t index);
// The model's metadata_props.
TENON_EXPORT const TenonEntry* TenonSessionMetadata(const TenonSession* session, size_t index);
// producer_name, producer_version, domain, model_version, doc_string, graph_name and
// graph_doc_string.
TENON_EXPORT const TenonEntry* TenonSessionProperty(const TenonSession* session, size_t index);

// A value on a device has the flag TENON_ON_DEVICE, and keeps its session alive. It can be any
// session's input, but is read in place only by its own. A cache with spare room has that flag
// too, since its data is not dense; see TenonOutput.keep_on_device.
//
// Copies a value to where the session reads this input: the device that is its only reader, or else
// the host's memory.
TENON_EXPORT TenonError* TenonValueUpload(const TenonSession* session, const char* input,
                                          const TenonValue* source, TenonValue** value);
// Copies a value to the host's memory.
TENON_EXPORT TenonError* TenonValueDownload(const TenonValue* source, TenonValue** value);

typedef struct TenonInput {
  const char* name;
  TenonValue* value;
  // The run takes over the caller's reference, even if it fails. If that was the last one, it may
  // write results over the data. If not, the runtime's log says so.
  int32_t donate;
} TenonInput;

typedef struct TenonOutput {
  const char* name;
  // If NULL, a successful run stores a new value here for the caller to release. Otherwise the
  // result is written to this value, whose type and shape must match. It may also be an input,
  // whose contents a failed run then leaves unspecified. It cannot hold strings or be a container.
  TenonValue* value;
  // A new value stays on the device that makes it, unless the host needs its data too. If the value
  // is a donated input with more elements appended, it gets spare room for those of later runs.
  int32_t keep_on_device;
} TenonOutput;

typedef struct TenonRunOptions {
  uint32_t size;
  // In seconds; 0 for none. Once it has passed, the run ends as if `should_stop` had said so.
  double timeout;
  // Asked before each step, also inside loops. Anything but zero ends the run with TENON_CANCELLED.
  int32_t (*should_stop)(void* user);
  // Called after each step, with its index and its times in nanoseconds on a steady clock. A
  // provider may report the nodes of a subgraph too, with their times on its device.
  void (*on_step)(void* user, size_t step, int64_t start, int64_t end);
  // Called after each step, with the most working memory that the run held on the host during it.
  // That leaves out weights, inputs and outputs.
  void (*on_memory)(void* user, size_t step, size_t bytes);
  void* user;  // For all three callbacks.
} TenonRunOptions;

// Computes the given outputs, which may be any of the model's. The run skips the nodes that these
// outputs do not need, and an input that only such nodes read may be left out. `options` may be
// NULL.
TENON_EXPORT TenonError* TenonSessionRun(const TenonSession* session, const TenonInput* inputs,
                                         size_t input_count, TenonOutput* outputs,
                                         size_t output_count, const TenonRunOptions* options);

// ---- States

// A series of runs, in which some outputs of each run are inputs of the next. A decoder's key-value
// caches are the usual example. The state keeps those values, and lets each run update them in
// place. It also keeps its session alive. Several threads' runs of one state take turns.
typedef struct TenonState TenonState;

typedef struct TenonCarry {
  const char* output;
  const char* input;
} TenonCarry;

TENON_EXPORT TenonError* TenonStateCreate(const TenonSession* session, const TenonCarry* carries,
                                          size_t count, TenonState** state);
// Like TenonSessionRun, and also computes the carried outputs. A carried input that the caller
// gives replaces the state's own. If the first run lacks one that has no default, it starts as
// zeros. Each of its free dimensions then takes its size from a given input's dimension of the same
// name, and one other named dimension may be left over, which starts as 0.
//
// A failed run leaves the state as it was, unless a kernel has already written over a value. The
// next run must then give all carried inputs.
TENON_EXPORT TenonError* TenonStateRun(TenonState* state, const TenonInput* inputs,
                                       size_t input_count, TenonOutput* outputs,
                                       size_t output_count, const TenonRunOptions* options);
TENON_EXPORT void TenonStateRelease(TenonState* state);

#ifdef __cplusplus
}
#endif

#endif  // TENON_TENON_H_
