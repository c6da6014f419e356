// The C API over a stub of HIP, which shows just what the loader asks of it.

#include <pthread.h>
#include <sys/stat.h>

#include <cstring>
#include <functional>

#include "tests/unit/loader/helpers.h"
#include "tests/unit/loader/programs/stub_hip.h"
#include "tool/support/files.h"

// The linker sends the static loader's calls of malloc, calloc and pthread_mutex_lock here.
namespace {
int allocations = 0;
int failing_allocation = -1;
int locks = 0;
}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier)
extern "C" {
void* __real_malloc(size_t);
void* __real_calloc(size_t, size_t);
int __real_pthread_mutex_lock(pthread_mutex_t*);

void* __wrap_malloc(size_t bytes) {
  return allocations++ == failing_allocation ? nullptr : __real_malloc(bytes);
}
void* __wrap_calloc(size_t count, size_t bytes) {
  return allocations++ == failing_allocation ? nullptr : __real_calloc(count, bytes);
}
int __wrap_pthread_mutex_lock(pthread_mutex_t* mutex) {
  ++locks;
  return __real_pthread_mutex_lock(mutex);
}
}
// NOLINTEND(bugprone-reserved-identifier)

namespace foldsmith {
namespace {

void* address(uintptr_t value) { return reinterpret_cast<void*>(value); }

class Api : public testing::Test {
 protected:
  void SetUp() override {
    hip_ = {};
    thread_ = {};
  }

  template <typename T>
  T argument(size_t launch, size_t offset) const {
    T value;
    std::memcpy(&value, thread_.launches[launch].arguments + offset, sizeof value);
    return value;
  }

  /// The target that a device gets from a file, or the loader's message.
  std::string choice(const std::vector<std::string>& targets, const char* device) {
    hip_.arch_names[0] = device;
    const FatBinary fatbin = sample_fatbin(targets);
    const Library library = open(write_fatbin(fatbin), FOLDSMITH_STUB_HIP);
    const char* target = nullptr;
    if (foldsmith_current_target(library.get(), &target) != FOLDSMITH_OK) {
      EXPECT_EQ(choose_target(fatbin, device), -1);
      return foldsmith_last_error();
    }
    EXPECT_EQ(targets.at(choose_target(fatbin, device)), target);
    EXPECT_EQ(std::strncmp(hip_.last_image + kHollowCodeBytes, target, std::strlen(target)), 0);
    return target;
  }

  StubHip& hip_ = *stub_hip();
  StubThread& thread_ = *stub_thread();
  const std::string file_ = write_fatbin(sample_fatbin());
  Library library_ = open(file_, FOLDSMITH_STUB_HIP);
  const int16_t bias_ = -5;
  Call call_{{address(0x1004)}, {address(0x2008)}, {3, 100}, {&bias_}, address(0x3000), 1 << 20};
};

TEST_F(Api, ListsKernelsAndSignaturesWithoutHip) {
  const Library library = open(file_, "/no/such/library.so");
  EXPECT_STREQ(foldsmith_library_name(library.get()), "sample");
  EXPECT_EQ(foldsmith_library_interface_id(library.get()), interface_id(sample_fatbin({"gfx90a"})));
  EXPECT_EQ(foldsmith_target_count(library.get()), 2U);
  EXPECT_EQ(foldsmith_target_at(library.get(), 2), nullptr);
  EXPECT_EQ(foldsmith_kernel_count(library.get()), 1U);
  EXPECT_EQ(foldsmith_kernel_at(library.get(), 1), nullptr);

  const foldsmith_kernel* kernel = nullptr;
  EXPECT_TRUE(refused(foldsmith_find_kernel(library.get(), "peek", &kernel),
                      FOLDSMITH_ERROR_NOT_FOUND, "sample has no kernel 'peek'; it has peak"));
  ASSERT_OK(foldsmith_find_kernel(library.get(), "peak", &kernel));
  const foldsmith_signature& signature = *foldsmith_kernel_signature(kernel);
  EXPECT_STREQ(signature.inputs[0].name, "x");
  EXPECT_EQ(signature.outputs[0].dtype, FOLDSMITH_F64);
  EXPECT_EQ(signature.scalars[0].dtype, FOLDSMITH_I16);
  EXPECT_EQ(signature.dims[1].multiple_of, 2);
  EXPECT_EQ(signature.rank, 2U);
  EXPECT_EQ(signature.axes[1].dim, 1);
  EXPECT_EQ(signature.axes[1].is_reduced, 1);
  EXPECT_TRUE(refused(call_.launch(library), FOLDSMITH_ERROR_NO_HIP, "/no/such/library.so"));
}

TEST_F(Api, KnowsEachTypesSize) {
  FatBinary fatbin = sample_fatbin();
  fatbin.kernels[0].inputs.clear();
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    fatbin.kernels[0].inputs.push_back({"x", static_cast<DType>(i)});
  }
  const Library library = open(write_fatbin(fatbin), nullptr);
  const auto* signature = foldsmith_kernel_signature(foldsmith_kernel_at(library.get(), 0));
  for (size_t i = 0; i < kDTypes.size(); ++i) {
    EXPECT_EQ(static_cast<int>(signature->inputs[i].element_bytes), kDTypes[i].bytes);
  }
}

TEST_F(Api, OpensFilesAndSaysWhyNot) {
  const TemporaryFolder folder;
  const std::string path = folder.path() / "a b.fatbin";
  foldsmith_open_options options = FOLDSMITH_OPEN_OPTIONS_INIT;
  options.hip_library = FOLDSMITH_STUB_HIP;
  foldsmith_library* library = nullptr;
  const auto open_path = [&](const std::string& name) {
    return foldsmith_open_file(name.c_str(), &options, &library);
  };
  EXPECT_TRUE(refused(open_path(path), FOLDSMITH_ERROR_IO, path + ": No such file"));
  EXPECT_TRUE(refused(open_path(folder.path()), FOLDSMITH_ERROR_IO, "not a regular file"));
  ASSERT_EQ(mkfifo((path + ".pipe").c_str(), 0600), 0);
  EXPECT_TRUE(refused(open_path(path + ".pipe"), FOLDSMITH_ERROR_IO, "not a regular file"));
  write_file(path, "");
  EXPECT_TRUE(refused(open_path(path), FOLDSMITH_ERROR_CORRUPT, path + ": not a fat binary"));
  std::filesystem::resize_file(path, uint64_t{1} << 31);
  EXPECT_TRUE(refused(open_path(path), FOLDSMITH_ERROR_UNSUPPORTED, "the limit is 1073741824"));

  std::filesystem::remove(path);
  write_file(path, file_);
  options.interface_id = 1;
  EXPECT_TRUE(refused(open_path(path), FOLDSMITH_ERROR_STALE, path + ": the fat binary is stale"));
  options.interface_id = interface_id(sample_fatbin());
  ASSERT_OK(open_path(path));
  std::filesystem::resize_file(path, 0);
  EXPECT_OK(call_.launch(Library(library, foldsmith_close)));
}

TEST_F(Api, NullArgumentsAreRefused) {
  foldsmith_library* library = nullptr;
  const foldsmith_kernel* kernel = foldsmith_kernel_at(library_.get(), 0);
  const foldsmith_kernel* found = nullptr;
  const foldsmith_open_options unsized{};
  const foldsmith_arguments no_arrays{nullptr, 1, nullptr, 1, call_.dims.data(), 2, nullptr, 1};
  const char* target = nullptr;
  size_t bytes = 0;
  for (const foldsmith_status status : {
           foldsmith_open_file(nullptr, nullptr, &library),
           foldsmith_open_file("a", nullptr, nullptr),
           foldsmith_open_memory(nullptr, 100, nullptr, &library),
           foldsmith_open_memory(file_.data(), file_.size(), &unsized, &library),
           foldsmith_preload(nullptr),
           foldsmith_current_target(nullptr, &target),
           foldsmith_current_target(library_.get(), nullptr),
           foldsmith_find_kernel(nullptr, "peak", &found),
           foldsmith_find_kernel(library_.get(), nullptr, &found),
           foldsmith_find_kernel(library_.get(), "peak", nullptr),
           foldsmith_workspace_size(nullptr, call_.dims.data(), 2, &bytes),
           foldsmith_workspace_size(kernel, nullptr, 2, &bytes),
           foldsmith_workspace_size(kernel, call_.dims.data(), 2, nullptr),
           foldsmith_workspace_bound(nullptr, nullptr, 0, &bytes),
           foldsmith_workspace_bound(kernel, nullptr, 0, nullptr),
           foldsmith_library_workspace_bound(nullptr, &bytes),
           foldsmith_library_workspace_bound(library_.get(), nullptr),
           foldsmith_launch(nullptr, &no_arrays, nullptr),
           foldsmith_launch(kernel, nullptr, nullptr),
           foldsmith_launch(kernel, &no_arrays, nullptr),
           foldsmith_binding_library(nullptr, &library),
           foldsmith_binding_load_file(nullptr, "a"),
           foldsmith_binding_unload(nullptr),
       }) {
    EXPECT_STREQ(foldsmith_status_name(status), "FOLDSMITH_ERROR_INVALID_ARGUMENT");
  }
  EXPECT_OK(foldsmith_close(nullptr));
  EXPECT_EQ(foldsmith_kernel_count(nullptr), 0U);
  EXPECT_EQ(foldsmith_kernel_signature(nullptr), nullptr);
}

TEST_F(Api, PacksArgumentsAtTheirNaturalAlignment) {
  ASSERT_OK(call_.launch(library_, 0, address(0x77)));
  ASSERT_EQ(thread_.launch_count, 1U);
  const StubHip::Launch& launch = thread_.launches[0];
  EXPECT_STREQ(launch.symbol, "short");
  EXPECT_EQ(launch.grid[0], 3U);
  EXPECT_EQ(launch.block[0], 64U);
  EXPECT_EQ(launch.stream, address(0x77));
  EXPECT_EQ(launch.argument_bytes, 40U);
  EXPECT_EQ(argument<void*>(0, 0), call_.inputs[0]);
  EXPECT_EQ(argument<int16_t>(0, 8), -5);
  EXPECT_EQ(argument<int32_t>(0, 12), 100);
  EXPECT_EQ(argument<void*>(0, 16), call_.outputs[0]);
  EXPECT_EQ(argument<void*>(0, 24), nullptr);  // The variant needs no workspace.
  EXPECT_EQ(argument<int64_t>(0, 32), 300);
}

TEST_F(Api, RemembersDecisionsByDimsAndDevice) {
  for (uintptr_t i = 0; i < 2000; ++i) {
    thread_ = {.device = static_cast<int>(i / 3 % 2)};
    const int units = hip_.compute_units[thread_.device];
    call_.dims = {static_cast<int64_t>(1 + i / 2 % 5), static_cast<int64_t>(1002 + i / 7 % 9 * 2)};
    call_.inputs = {address(0x1000 + 4 * i)};
    call_.workspace = address(0x9000 + 16 * i);
    ASSERT_OK(foldsmith_workspace_size(foldsmith_kernel_at(library_.get(), 0), call_.dims.data(), 2,
                                       &call_.workspace_bytes));
    ASSERT_EQ(call_.workspace_bytes, static_cast<size_t>(call_.dims[0] * units * 4));
    ASSERT_OK(call_.launch(library_));
    ASSERT_EQ(thread_.launches[0].grid[1], call_.dims[0]);
    ASSERT_EQ(argument<void*>(0, 0), call_.inputs[0]);
    ASSERT_EQ(argument<int64_t>(0, 16), call_.dims[1]);
    ASSERT_EQ(argument<void*>(1, 0), call_.workspace);
    ASSERT_EQ(argument<int32_t>(1, 8), units);
  }
  EXPECT_EQ(hip_.modules_loaded, 2);
  library_.reset();
  EXPECT_EQ(hip_.modules_alive, 0);
}

TEST_F(Api, KernelsAndDimsThatShareASlotKeepTheirOwnDecisions) {
  FatBinary fatbin = sample_fatbin({"gfx942"});
  constexpr size_t kKernels = 2100;  // More than the cache has slots.
  fatbin.kernels.resize(kKernels, fatbin.kernels[0]);
  fatbin.targets[0].dispatches.resize(kKernels, sample_dispatch());
  for (size_t i = 0; i < kKernels; ++i) {
    Dispatch& dispatch = fatbin.targets[0].dispatches[i];
    dispatch.variants[1].launches[0].grid[1] = add_constant(dispatch, static_cast<int64_t>(i + 1));
  }
  const Library library = open(write_fatbin(fatbin), FOLDSMITH_STUB_HIP);
  for (size_t i = 0; i < 4 * kKernels; ++i) {
    const size_t kernel = i < 2 * kKernels ? i % kKernels : 0;
    call_.dims[0] = static_cast<int64_t>(i < 2 * kKernels ? 3 : 1 + i % kKernels);
    thread_ = {};
    ASSERT_OK(call_.launch(library, kernel));
    ASSERT_EQ(thread_.launches[0].grid[0], call_.dims[0]);
    ASSERT_EQ(thread_.launches[0].grid[1], kernel + 1);
  }
}

TEST_F(Api, BadLaunchesNeverReachHip) {
  const auto expect = [&](auto change, foldsmith_status status, const std::string& words) {
    Call call = call_;
    call.dims = {3, 2000};
    change(call);
    EXPECT_TRUE(refused(call.launch(library_), status, "peak: " + words));
  };
  constexpr foldsmith_status kInvalid = FOLDSMITH_ERROR_INVALID_ARGUMENT;
  expect([](Call& c) { c.inputs[0] = nullptr; }, kInvalid, "input x is null");
  expect([](Call& c) { c.outputs[0] = nullptr; }, kInvalid, "output out is null");
  expect([](Call& c) { c.scalars[0] = nullptr; }, kInvalid, "scalar bias is null");
  expect([](Call& c) { c.inputs[0] = address(0x1002); }, kInvalid,
         "input x (0x1002) is not aligned to 4");
  expect([](Call& c) { c.outputs[0] = address(0x2004); }, kInvalid,
         "output out (0x2004) is not aligned to 8");
  expect([](Call& c) { c.scalars.clear(); }, kInvalid, "the number of scalars is 0, but must be 1");
  expect([](Call& c) { c.dims.push_back(1); }, kInvalid, "the number of dims is 3, but must be 2");
  expect([](Call& c) { c.dims[0] = -1; }, FOLDSMITH_ERROR_DIM,
         "rows is -1, but must be at least 0");
  expect([](Call& c) { c.dims[0] = (int64_t{1} << 40) + 1; }, FOLDSMITH_ERROR_DIM,
         "rows is 1099511627777, but must be at most 1099511627776");
  expect([](Call& c) { c.dims[1] = 2001; }, FOLDSMITH_ERROR_DIM,
         "columns is 2001, but must be a multiple of 2");
  expect([](Call& c) { c.dims[1] = INT64_MAX - 1; }, FOLDSMITH_ERROR_OVERFLOW,
         "rows x columns is too large");
  expect([](Call& c) { c.dims[1] = 0; }, FOLDSMITH_ERROR_EMPTY, "max of no elements");
  expect([](Call& c) { c.dims = {int64_t{1} << 26, 2}; }, FOLDSMITH_ERROR_OVERFLOW, "the grid");
  expect([](Call& c) { c.dims[0] = 65536; }, FOLDSMITH_ERROR_OVERFLOW, "the grid");
  expect([](Call& c) { c.workspace_bytes = 3647; }, FOLDSMITH_ERROR_WORKSPACE,
         "the workspace has 3647 bytes, but needs 3648");
  expect([](Call& c) { c.workspace = nullptr; }, FOLDSMITH_ERROR_WORKSPACE,
         "the workspace is null");
  expect([](Call& c) { c.workspace = address(0x3008); }, FOLDSMITH_ERROR_WORKSPACE,
         "the workspace (0x3008) is not aligned to 16");
  EXPECT_EQ(thread_.launch_count, 0U);
}

TEST_F(Api, ArraysWithoutElementsMayBeNull) {
  EXPECT_OK((Call{{nullptr}, {nullptr}, {0, 100}, {&bias_}}.launch(library_)));
  EXPECT_EQ(thread_.launch_count, 0U);

  FatBinary sum = sample_fatbin();
  sum.targets[0].dispatches[0].requirements.pop_back();
  const Library library = open(write_fatbin(sum), FOLDSMITH_STUB_HIP);
  EXPECT_OK((Call{{nullptr}, call_.outputs, {3, 0}, {&bias_}}.launch(library)));
  EXPECT_EQ(thread_.launch_count, 1U);
  EXPECT_TRUE(refused(Call{{nullptr}, {nullptr}, {3, 0}, {&bias_}}.launch(library),
                      FOLDSMITH_ERROR_INVALID_ARGUMENT, "output out is null"));
}

TEST_F(Api, EachArrayMayBeNullByItsOwnShape) {
  FatBinary fatbin = sample_fatbin_of_format_2();
  fatbin.targets[0].dispatches[0].requirements.pop_back();
  const Library library = open(write_fatbin(fatbin), FOLDSMITH_STUB_HIP);
  // The names of the arrays that a launch with these dims accepts as null.
  const auto nullable = [&](const std::vector<int64_t>& dims) {
    const Signature& kernel = fatbin.kernels[0];
    std::string names;
    for (size_t i = 0; i < 6; ++i) {
      Call call{{4, address(8)}, {2, address(8)}, dims, {&bias_}};
      if (i < 4) call.inputs[i] = nullptr;
      if (i >= 4) call.outputs[i - 4] = nullptr;
      if (call.launch(library) != FOLDSMITH_OK) continue;
      names += (i < 4 ? kernel.inputs[i] : kernel.outputs[i - 4]).name + " ";
    }
    return names;
  };
  EXPECT_EQ(nullable({1, 2, 1}), "");
  EXPECT_EQ(nullable({0, 2, 1}), "x y ");
  EXPECT_EQ(nullable({1, 0, 1}), "x w y ");
  EXPECT_EQ(nullable({1, 2, 0}), "top ");
}

TEST_F(Api, OverlappingOutputsAreAFaultOfTheDims) {
  FatBinary fatbin = sample_fatbin();
  fatbin.targets[0].dispatches[0].requirements = {
      {Requirement::Kind::kNoOverlap, 0, "out overlaps"}};
  EXPECT_TRUE(refused(call_.launch(open(write_fatbin(fatbin), FOLDSMITH_STUB_HIP)),
                      FOLDSMITH_ERROR_DIM, "peak: out overlaps"));
}

TEST_F(Api, EachPhaseRunsItsFirstVariantThatApplies) {
  FatBinary fatbin = sample_fatbin({"gfx942"});
  Dispatch& dispatch = fatbin.targets[0].dispatches[0];
  const NodeId never = add_constant(dispatch, 0);
  const NodeId always = add_constant(dispatch, 1);
  const auto variant = [&](uint16_t phase, NodeId condition, int64_t workspace, int64_t mark) {
    Launch launch = sample_dispatch().variants[1].launches[0];
    launch.arguments = {{Argument::Kind::kValue64, add_constant(dispatch, mark)}};
    return Variant{"v", condition, add_constant(dispatch, workspace), {launch}, phase};
  };
  dispatch.variants = {variant(0, always, 16, 10), variant(0, always, 900, 11),
                       variant(1, never, 800, 12), variant(1, always, 48, 13),
                       variant(2, always, 32, 14), variant(2, always, 700, 15)};
  const Library library = open(write_fatbin(fatbin), FOLDSMITH_STUB_HIP);
  size_t bound = 0;
  ASSERT_OK(foldsmith_library_workspace_bound(library.get(), &bound));
  EXPECT_EQ(bound, 48U);
  call_.workspace = address(0x4000);
  call_.workspace_bytes = 47;
  EXPECT_TRUE(refused(call_.launch(library), FOLDSMITH_ERROR_WORKSPACE, "needs 48"));
  call_.workspace_bytes = 48;
  ASSERT_OK(call_.launch(library));
  ASSERT_EQ(thread_.launch_count, 3U);
  EXPECT_EQ(argument<int64_t>(1, 0), 13);
  EXPECT_EQ(argument<int64_t>(0, 0), 14);
}

TEST_F(Api, TheLargestDispatchRunsOnASmallStack) {
  FatBinary fatbin = sample_fatbin({"gfx942"});
  Dispatch& dispatch = fatbin.targets[0].dispatches[0];
  dispatch.nodes.resize(runtime::kMaxFormulaNodes - 1);
  Launch launch = dispatch.variants[1].launches[0];
  launch.arguments.assign(runtime::kMaxArgumentBytes / 8,
                          {Argument::Kind::kValue64, add_constant(dispatch, 77)});
  dispatch.variants[1].launches.assign(runtime::kMaxLaunches, launch);
  const Library library = open(write_fatbin(fatbin), FOLDSMITH_STUB_HIP);
  ASSERT_OK(foldsmith_preload(library.get()));

  std::function<void()> twice = [&] {
    EXPECT_OK(call_.launch(library));
    EXPECT_OK(call_.launch(library));
    thread_ = *stub_thread();
  };
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 96 << 10);
  pthread_t thread;
  const auto run = [](void* body) -> void* {
    (*static_cast<std::function<void()>*>(body))();
    return nullptr;
  };
  ASSERT_EQ(pthread_create(&thread, &attributes, run, &twice), 0);
  pthread_join(thread, nullptr);
  EXPECT_EQ(thread_.launch_count, 2 * runtime::kMaxLaunches);
  EXPECT_EQ(argument<int64_t>(1, 56), 77);
}

TEST_F(Api, AWorkspaceBoundFollowsTheCallersLimits) {
  const foldsmith_kernel* kernel = foldsmith_kernel_at(library_.get(), 0);
  size_t bytes = 1;
  const auto bound = [&](std::vector<int64_t> most) {
    return foldsmith_workspace_bound(kernel, most.data(), most.size(), &bytes);
  };
  EXPECT_OK(bound({7, 1001}));  // The next even number of columns would be split.
  EXPECT_EQ(bytes, 0U);
  EXPECT_OK(bound({7, INT64_MAX}));
  EXPECT_EQ(bytes, 7U * 304 * 4);
  EXPECT_OK(foldsmith_library_workspace_bound(library_.get(), &bytes));
  EXPECT_EQ(bytes, (size_t{1} << 40) * 304 * 4);
  EXPECT_TRUE(refused(bound({-1, 2}), FOLDSMITH_ERROR_DIM, "allows no rows of at most -1"));
  EXPECT_TRUE(refused(bound({7}), FOLDSMITH_ERROR_INVALID_ARGUMENT, "number of dims is 1"));
}

TEST_F(Api, EveryHipErrorReachesTheCallerAndCanBeRetried) {
  hip_.error = 719;
  for (const std::string name :
       {"hipGetDevice", "hipGetDeviceProperties", "hipModuleLoadData", "hipModuleGetFunction",
        "hipModuleLaunchKernel", "hipModuleUnload"}) {
    Library library = open(file_, FOLDSMITH_STUB_HIP);
    hip_.failing_call = name.c_str();
    foldsmith_status status = call_.launch(library);
    if (status == FOLDSMITH_OK) status = foldsmith_close(library.release());
    hip_.failing_call = "";
    EXPECT_TRUE(refused(status, FOLDSMITH_ERROR_HIP, name + " failed"));
    EXPECT_TRUE(refused(status, FOLDSMITH_ERROR_HIP, "hipErrorLaunchFailure (719)"));
    EXPECT_EQ(foldsmith_last_hip_error(), 719);
    EXPECT_EQ(stub_thread()->last_error, 0);
    if (library) {
      stub_thread()->last_error = 700;  // The program's own.
      EXPECT_OK(call_.launch(library));
      EXPECT_EQ(stub_thread()->last_error, 700);
    }
  }
  EXPECT_EQ(hip_.modules_alive, 0);
  EXPECT_NE(foldsmith_preload(nullptr), FOLDSMITH_OK);
  EXPECT_EQ(foldsmith_last_hip_error(), 0);
}

TEST_F(Api, ALibraryThatIsNotHipIsRefused) {
  EXPECT_TRUE(refused(call_.launch(open(file_, "libm.so.6")), FOLDSMITH_ERROR_NO_HIP,
                      "libm.so.6 is not a HIP runtime: it lacks hipGetErrorName"));
}

TEST_F(Api, CodeThatPointsPastItsEndNeverReachesHip) {
  FatBinary fatbin = sample_fatbin();
  fatbin.targets[0].code_object.resize(kHollowCodeBytes - 1);
  EXPECT_TRUE(refused(call_.launch(open(write_fatbin(fatbin), FOLDSMITH_STUB_HIP)),
                      FOLDSMITH_ERROR_CORRUPT, "gfx942 is not a whole AMD GPU code object"));
  EXPECT_EQ(hip_.modules_loaded, 0);
}

TEST_F(Api, ChoosesTheClosestTarget) {
  const std::vector<std::string> rdna = {"gfx1100", "gfx11-generic", "gfx12-generic"};
  EXPECT_EQ(choice(rdna, "gfx1100"), "gfx1100");
  EXPECT_EQ(choice(rdna, "gfx1151"), "gfx11-generic");
  EXPECT_EQ(choice(rdna, "gfx1201"), "gfx12-generic");
  EXPECT_EQ(choice({"gfx9-4-generic:xnack-"}, "gfx950:sramecc+:xnack-"), "gfx9-4-generic:xnack-");
  EXPECT_EQ(choice({"gfx90a:xnack+", "gfx90a:xnack-"}, "gfx90a:sramecc+:xnack-"), "gfx90a:xnack-");
  EXPECT_EQ(choice({"gfx11-generic"}, "gfx110"),
            "sample has no code for device 0 (gfx110), only for gfx11-generic; build it with "
            "--targets gfx11-generic,gfx110");
  EXPECT_EQ(choice({"gfx90a:sramecc-", "gfx942"}, "gfx90a:sramecc+:xnack-"),
            "sample has no code for device 0 (gfx90a:sramecc+:xnack-), only for gfx90a:sramecc- "
            "gfx942; build it with --targets gfx90a:sramecc-,gfx942,gfx90a:sramecc+");
}

TEST_F(Api, AfterPreloadNothingAllocatesOrLocks) {
  ASSERT_OK(foldsmith_preload(library_.get()));
  ASSERT_GT(allocations, 0);
  ASSERT_GT(locks, 0);
  allocations = locks = 0;
  int failures = 0;
  for (int64_t i = 0; i < 200; ++i) {
    call_.dims[1] = 900 + i / 2 * 2;
    failures += call_.launch(library_) == FOLDSMITH_OK ? 0 : 1;
  }
  EXPECT_EQ(allocations, 0);
  EXPECT_EQ(locks, 0);
  EXPECT_EQ(failures, 0);
}

TEST_F(Api, EveryFailedAllocationGivesAStatus) {
  for (const std::string& file : {file_, write_fatbin(sample_fatbin(), true)}) {
    foldsmith_status status = FOLDSMITH_ERROR_OUT_OF_MEMORY;
    int failing = 0;
    for (; status == FOLDSMITH_ERROR_OUT_OF_MEMORY; ++failing) {
      Library library(nullptr, foldsmith_close);
      allocations = 0;
      failing_allocation = failing;
      status = try_open(file, FOLDSMITH_STUB_HIP, library);
      if (status == FOLDSMITH_OK) status = call_.launch(library);
      failing_allocation = -1;
    }
    EXPECT_OK(status);
    EXPECT_EQ(failing, allocations + 1);
    EXPECT_EQ(hip_.modules_alive, 0);
  }
}

}  // namespace
}  // namespace foldsmith
