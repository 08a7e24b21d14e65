// The layouts of ABI version 1, on 64-bit systems. A struct with a size may gain fields at its end,
// which only adds to its line here. Nothing else may change once a version is released.

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <tenon/tenon.h>

#include <cstddef>
#include <vector>

namespace {

// The offset of each field, and then the size of the struct.
template <class Struct, class... Fields>
std::vector<size_t> Layout(Fields Struct::*... fields) {
  const Struct object = {};
  const auto address = [](const auto& part) { return reinterpret_cast<size_t>(&part); };
  return {address(object.*fields) - address(object)..., sizeof(Struct)};
}

using testing::ElementsAre;

TEST(Abi, StructsKeepTheirLayouts) {
  {
    using S = TenonString;
    EXPECT_THAT(Layout(&S::data, &S::length), ElementsAre(0, 8, 16));
  }
  {
    using S = TenonEntry;
    EXPECT_THAT(Layout(&S::key, &S::value), ElementsAre(0, 8, 16));
  }
  {
    using S = TenonTensor;
    EXPECT_THAT(Layout(&S::size, &S::flags, &S::name, &S::kind, &S::type, &S::rank, &S::dims,
                       &S::data, &S::spare_axis, &S::spare),
                ElementsAre(0, 4, 8, 16, 20, 24, 32, 40, 48, 56, 64));
  }
  {
    using S = TenonTensors;
    EXPECT_THAT(Layout(&S::items, &S::count), ElementsAre(0, 8, 16));
  }
  {
    using S = TenonNode;
    EXPECT_THAT(Layout(&S::size, &S::opset, &S::name, &S::domain, &S::op, &S::attributes,
                       &S::inputs, &S::outputs, &S::body, &S::body_count, &S::defaults),
                ElementsAre(0, 4, 8, 16, 24, 32, 48, 64, 80, 88, 96, 112));
  }
  {
    using S = TenonCall;
    EXPECT_THAT(Layout(&S::size, &S::threads, &S::host, &S::provider, &S::run, &S::node, &S::flags),
                ElementsAre(0, 4, 8, 16, 24, 32, 40, 48));
  }
  {
    using S = TenonHost;
    EXPECT_THAT(Layout(&S::size, &S::error, &S::log, &S::parallel_for, &S::scratch, &S::constant,
                       &S::pack, &S::shape_output, &S::allocate, &S::load, &S::save,
                       &S::report_time, &S::parallel_calls, &S::remember),
                ElementsAre(0, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112));
  }
  {
    using S = TenonKernel;
    EXPECT_THAT(Layout(&S::size, &S::in_place, &S::state, &S::run, &S::destroy, &S::note,
                       &S::spare_inputs, &S::extends, &S::lenient_inputs),
                ElementsAre(0, 4, 24, 32, 40, 48, 56, 60, 80, 88));
  }
  {
    using S = TenonKernelDef;
    EXPECT_THAT(Layout(&S::domain, &S::op, &S::first_opset, &S::last_opset, &S::types, &S::kinds,
                       &S::shape_inputs, &S::user, &S::check, &S::prepare, &S::infer,
                       &S::sparse_inputs, &S::narrow_inputs),
                ElementsAre(0, 8, 16, 20, 24, 32, 36, 40, 48, 56, 64, 72, 76, 80));
  }
  {
    using S = TenonDevice;
    EXPECT_THAT(Layout(&S::size, &S::allocate, &S::release, &S::upload, &S::download, &S::wait),
                ElementsAre(0, 8, 16, 24, 32, 40, 48));
  }
  {
    using S = TenonProviderDef;
    EXPECT_THAT(Layout(&S::size, &S::abi_version, &S::name, &S::kernels, &S::kernel_count,
                       &S::kernel_size, &S::version, &S::options, &S::option_count, &S::devices,
                       &S::device, &S::create, &S::destroy, &S::start_run, &S::finish_run,
                       &S::compile, &S::flags, &S::choose, &S::describe_target),
                ElementsAre(0, 4, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128,
                            136, 144));
  }
  {
    using S = TenonTarget;
    EXPECT_THAT(Layout(&S::size, &S::options, &S::option_count, &S::needs_originals),
                ElementsAre(0, 8, 16, 24, 32));
  }
  {
    using S = TenonDimension;
    EXPECT_THAT(Layout(&S::name, &S::size, &S::is_denotation), ElementsAre(0, 8, 16, 24));
  }
  {
    using S = TenonInitializer;
    EXPECT_THAT(Layout(&S::name, &S::value, &S::may_be_unused), ElementsAre(0, 8, 16, 24));
  }
  {
    using S = TenonFile;
    EXPECT_THAT(Layout(&S::name, &S::bytes, &S::length), ElementsAre(0, 8, 16, 24));
  }
  {
    using S = TenonRuntimeOptions;
    EXPECT_THAT(Layout(&S::size, &S::log, &S::log_user), ElementsAre(0, 8, 16, 24));
  }
  {
    using S = TenonProviderChoice;
    EXPECT_THAT(Layout(&S::name, &S::options, &S::option_count), ElementsAre(0, 8, 16, 24));
  }
  {
    using S = TenonInputShape;
    EXPECT_THAT(Layout(&S::name, &S::rank, &S::dims), ElementsAre(0, 8, 16, 24));
  }
  {
    using S = TenonSessionOptions;
    EXPECT_THAT(
        Layout(&S::size, &S::flags, &S::runtime, &S::threads, &S::providers, &S::provider_count,
               &S::shapes, &S::shape_count, &S::data_folder, &S::cache_folder, &S::extra_outputs,
               &S::extra_output_count, &S::memory_limit, &S::disabled_rewrites,
               &S::disabled_rewrite_count, &S::dimensions, &S::dimension_count, &S::initializers,
               &S::initializer_count, &S::files, &S::file_count, &S::own_providers,
               &S::own_provider_count, &S::warn, &S::warn_user),
        ElementsAre(0, 4, 8, 16, 24, 32, 40, 48, 56, 64, 72, 80, 88, 96, 104, 112, 120, 128, 136,
                    144, 152, 160, 168, 176, 184, 192));
  }
  {
    using S = TenonPort;
    EXPECT_THAT(Layout(&S::size, &S::type, &S::name, &S::rank, &S::dims, &S::dim_names,
                       &S::has_default, &S::kind, &S::is_optional, &S::key_type),
                ElementsAre(0, 4, 8, 16, 24, 32, 40, 44, 48, 52, 56));
  }
  {
    using S = TenonStep;
    EXPECT_THAT(Layout(&S::size, &S::depth, &S::name, &S::domain, &S::op, &S::provider,
                       &S::refusals, &S::refusal_count, &S::note),
                ElementsAre(0, 4, 8, 16, 24, 32, 40, 48, 56, 64));
  }
  {
    using S = TenonInput;
    EXPECT_THAT(Layout(&S::name, &S::value, &S::donate), ElementsAre(0, 8, 16, 24));
  }
  {
    using S = TenonOutput;
    EXPECT_THAT(Layout(&S::name, &S::value, &S::keep_on_device), ElementsAre(0, 8, 16, 24));
  }
  {
    using S = TenonCarry;
    EXPECT_THAT(Layout(&S::output, &S::input), ElementsAre(0, 8, 16));
  }
  {
    using S = TenonRunOptions;
    EXPECT_THAT(
        Layout(&S::size, &S::timeout, &S::should_stop, &S::on_step, &S::on_memory, &S::user),
        ElementsAre(0, 8, 16, 24, 32, 40, 48));
  }
}

TEST(Abi, NumbersKeepTheirMeanings) {
  EXPECT_EQ(TENON_ABI_VERSION, 1);
  EXPECT_THAT((std::vector<int>{TENON_INVALID_ARGUMENT, TENON_INVALID_MODEL, TENON_UNSUPPORTED,
                                TENON_FILE_ERROR, TENON_OUT_OF_MEMORY, TENON_PROVIDER_ERROR,
                                TENON_INTERNAL_ERROR, TENON_CANCELLED}),
              ElementsAre(1, 2, 3, 4, 5, 6, 7, 8));
  EXPECT_THAT(
      (std::vector<int>{TENON_KIND_TENSOR, TENON_KIND_SEQUENCE, TENON_KIND_MAP, TENON_KIND_NONE}),
      ElementsAre(0, 1, 2, 3));
  EXPECT_THAT((std::vector<int>{TENON_CONSTANT, TENON_ON_DEVICE, TENON_OPTIONAL, TENON_SPARSE,
                                TENON_NARROW}),
              ElementsAre(1, 2, 4, 8, 16));
  EXPECT_THAT(
      (std::vector<int>{TENON_HAS_CACHE, TENON_IS_TIMED, TENON_COMPILE_ONLY, TENON_FROM_PLAN}),
      ElementsAre(1, 2, 4, 8));
  EXPECT_THAT(
      (std::vector<int>{TENON_SPLITS_BY_OUTPUT, TENON_PACKS_PLAIN_DATA, TENON_ABSORBS_CONSTANTS,
                        TENON_PREFERS_CHANNELS_LAST, TENON_CLAMPS_QUANTIZED_GROUPS}),
      ElementsAre(1, 2, 4, 8, 16));
  EXPECT_EQ(TENON_DECLINED, -1);
  EXPECT_THAT((std::vector<int>{TENON_NO_OPTIMIZE, TENON_NO_FALLBACK, TENON_LEND_MODEL,
                                TENON_ALLOW_NEWER_OPSETS, TENON_TRUST_PLAN}),
              ElementsAre(1, 2, 4, 8, 16));
}

}  // namespace
