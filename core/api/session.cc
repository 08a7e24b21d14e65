#include "core/api/session.h"

#include <utility>
#include <vector>

#include "core/api/recipes.h"
#include "core/base/features.h"
#include "core/compiler/compile.h"

namespace tenon::core {
namespace {

namespace fs = std::filesystem;

using Files = std::vector<std::shared_ptr<const MappedFile>>;

uint64_t ChecksumOfAll(const Files& files) {
  uint64_t sum = 0;
  for (const auto& file : files) sum = sum * 31 + Checksum(file->bytes());
  return sum;
}

// The model that a plan was made from, if that is still in its place and unchanged.
std::optional<ModelSource> FindSourceOf(const Recipe& recipe, const fs::path& plan) {
  if (plan.empty() || recipe.source.empty()) return std::nullopt;
  try {
    ModelSource source = ModelSource::OfFile(plan.parent_path() / PathOf(recipe.source));
    if (Checksum(source.bytes) == recipe.source_checksum) return source;
  } catch (const Error& error) {
    if (error.code() != TENON_FILE_ERROR) throw;
  }
  return std::nullopt;
}

// A slip in a command must not replace a model, its data or a device.
void RequireMayReplace(const fs::path& path, const ModelSource& source) {
  std::error_code absent;
  if (!fs::exists(path, absent)) return;
  Require(!fs::equivalent(path, source.path, absent) && fs::is_regular_file(path, absent) &&
              (path.extension() == ".tenon" || fs::is_empty(path, absent) ||
               IsPlan(MappedFile(Utf8(path)).bytes())),
          Utf8(path), " exists and is not a plan, so it is not replaced");
}

}  // namespace

Session::Session(std::shared_ptr<Runtime> runtime, const TenonSessionOptions& options,
                 uint32_t purpose)
    : runtime_(std::move(runtime)),
      budget_(options.memory_limit),
      providers_(*runtime_, options, purpose) {}

std::unique_ptr<Session> Session::Open(const std::shared_ptr<Runtime>& runtime,
                                       const ModelSource& source,
                                       const TenonSessionOptions& options) {
  if (IsPlan(source.bytes)) {
    if (kOpensPlans) return OpenPlan(runtime, source, options);
    Fail(TENON_UNSUPPORTED, "this reduced build opens no saved plans; give the plan to ",
         "`tenon reduce build` to make one that does");
  }
  auto session = std::make_unique<Session>(runtime, options, 0);
  session->Load(source, options);
  return session;
}

void Session::Load([[maybe_unused]] const ModelSource& source,
                   [[maybe_unused]] const TenonSessionOptions& options) {
  if constexpr (kHasCompiler) {
    MemoryBudget::Scope scope(budget_);
    const auto warn = [&](const std::string& message) { Warn(message, options); };
    Plan plan = Compile(source, providers_, options, warn);
    BlameModel([&] { Prepare(std::move(plan), options); });
    scope.Keep();
  } else {
    Fail(TENON_UNSUPPORTED, "this build opens only saved plans, which `tenon compile` makes");
  }
}

void Session::Prepare(Plan plan, const TenonSessionOptions& options) {
  const bool is_model_lent = (options.flags & TENON_LEND_MODEL) != 0;
  executor_ = std::make_unique<Executor>(std::move(plan), providers_, budget_, is_model_lent);
}

void Session::Warn(const std::string& message, const TenonSessionOptions& options) const {
  if (options.warn == nullptr) return Log(message);
  options.warn(options.warn_user, message.c_str());
}

std::unique_ptr<Session> Session::OpenPlan(const std::shared_ptr<Runtime>& runtime,
                                           const ModelSource& source,
                                           const TenonSessionOptions& options) {
  // Kernels trust their packed weights, and a memory limit is the mark of an untrusted model.
  Require(options.memory_limit == 0 || (options.flags & TENON_TRUST_PLAN) != 0,
          "this is a saved plan, which must be trusted like a program; a session with a memory ",
          "limit opens one only with the option trust_plan");
  const PlanFile file(source.bytes, source.file);
  const Recipe& recipe = file.recipe();
  std::string misfit;
  try {
    const PlanOptions merged(*runtime, options, recipe.settings, PlanOptions::Use::kRunning);
    auto session = std::make_unique<Session>(runtime, merged.get(), TENON_FROM_PLAN);
    RequirePlanFits(recipe.settings, options, session->providers_);
    MemoryBudget::Scope scope(session->budget_);
    session->Prepare(file.ReadPlan(), options);
    scope.Keep();
    return session;
  } catch (const Error& error) {
    if (error.code() == TENON_OUT_OF_MEMORY) throw;
    misfit = Text("the plan does not fit: ", error.what());
  }
  if (std::optional<ModelSource> model =
          kHasCompiler ? FindSourceOf(recipe, source.path) : std::nullopt) {
    try {
      Files data;
      model->opened_files = &data;
      model->initializers = source.initializers;
      const PlanOptions merged(*runtime, options, recipe.settings,
                               PlanOptions::Use::kCompilingAgain);
      auto session = std::make_unique<Session>(runtime, merged.get(), 0);
      session->Load(*model, merged.get());
      Require(ChecksumOfAll(data) == recipe.data_checksum, "its external data has changed");
      session->Warn(Text(misfit, "; ", Utf8(model->path), " was compiled in its place"), options);
      return session;
    } catch (const Error& error) {
      if (error.code() == TENON_OUT_OF_MEMORY) throw;
      misfit += Text("\nCompiling ", Utf8(model->path), " in its place failed: ", error.what());
    }
  }
  Fail(TENON_UNSUPPORTED, misfit,
       "\nThis command made it, and can make it again: ", recipe.command);
}

void Session::Save(const std::shared_ptr<Runtime>& runtime, const ModelSource& source,
                   const TenonSessionOptions& options, const std::string& path) {
  Require(!IsPlan(source.bytes), "this is a saved plan already; compile the model itself");
  std::error_code unresolved;
  const fs::path target = fs::weakly_canonical(fs::absolute(PathOf(path)), unresolved);
  if (unresolved) Fail(TENON_FILE_ERROR, path, ": cannot write the file: ", unresolved.message());
  RequireMayReplace(target, source);
  Session session(runtime, options, TENON_COMPILE_ONLY);
  Files data;
  ModelSource watched = source;
  watched.opened_files = &data;
  session.Load(watched, options);

  Recipe recipe = {.build = BuildName(), .settings = SessionSettings(options, session.providers_)};
  const std::string model = source.path.empty() ? "MODEL" : Utf8(source.path);
  recipe.command = CompileCommand(recipe.settings, model, path);
  if (!source.path.empty() && source.data_folder == source.path.parent_path() &&
      source.initializers.empty() && source.files.empty()) {
    // Only the folder is resolved, since external data lies beside a link and not its target.
    const fs::path folder = fs::absolute(source.path).parent_path();
    recipe.source = Utf8(fs::proximate(folder, target.parent_path()) / source.path.filename());
    recipe.source_checksum = Checksum(source.bytes);
    recipe.data_checksum = ChecksumOfAll(data);
  }
  WritePlanFile(Utf8(target), recipe, session.executor().program().plan());
}

}  // namespace tenon::core
