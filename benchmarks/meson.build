add_languages('cpp', native: false)
cxx = meson.get_compiler('cpp')

# The library once more, for the cost workload to compare with.
uncounted = shared_module(
  'tally_uncounted',
  tally_sources,
  c_args: tally_args + '-DTALLY_NO_COUNTERS',
  include_directories: tally_includes,
  dependencies: tally_dependencies,
  link_whole: libstats,
  gnu_symbol_visibility: 'hidden',
  link_args: ['-Wl,-z,nodelete', '-Wl,-Bsymbolic-functions'],
)

# NDEBUG turns off the assertions of Boost and libcuckoo, and Boost's check for re-entry.
bench_args = ['-DNDEBUG'] + cxx.get_supported_arguments('-Wconversion', '-Wshadow', '-Wno-invalid-offsetof')
optimised = get_option('optimization') in ['2', '3']

configure_file(input: 'help.hpp.in', output: 'help.hpp', configuration: {'help': import('fs').read('help.txt')})

bench_dependencies = [
  declare_dependency(include_directories: public_includes, link_with: libtally.get_shared_lib()),
  dependency('threads'),
  dependency('jansson', include_type: 'system'),
  cxx.find_library('dl'),
]

# A peer that is not found is left out, and the program says how to get it.
peer_sources = []
peer_dependencies = [dependency('libxxhash', include_type: 'system')]
versions = ['tally ' + meson.project_version()]

boost_args = get_option('boost_include') == '' ? [] : ['-isystem', get_option('boost_include')]
if cxx.has_header('boost/unordered/concurrent_flat_set.hpp', args: boost_args)
  peer_sources += files('peers/boost.cpp', 'peers/boost_sequential.cpp')
  peer_dependencies += declare_dependency(compile_args: boost_args)
  boost_version = cxx.get_define('BOOST_LIB_VERSION', prefix: '#include <boost/version.hpp>', args: boost_args)
  versions += 'Boost ' + boost_version.strip('"').replace('_', '.')
endif
if cxx.has_header('libcuckoo/cuckoohash_map.hh')
  peer_sources += files('peers/cuckoo.cpp')
endif
foreach peer : [
  ['tbb', 'oneTBB', 'tbb', '>=2021.4'],
  ['lfht', 'liburcu', 'liburcu-memb', '>=0.13'],
  ['glib', 'GLib', 'glib-2.0', '>=2.40'],
]
  library = dependency(peer[2], version: peer[3], required: false, include_type: 'system')
  if library.found()
    peer_sources += files('peers' / peer[0] + '.cpp')
    peer_dependencies += library
    versions += peer[1] + ' ' + library.version()
  endif
endforeach
peer_dependencies += dependency('liburcu-cds', required: false, include_type: 'system')

# tally's adapters once more, with no call inlined.
tally_calls = static_library(
  'tally_calls',
  'peers/tally.cpp',
  cpp_args: bench_args + ['-DTALLY_NO_INLINE', '-DAS_TALLY_CALLS'],
  dependencies: bench_dependencies,
)

# The timed loops, and the work on millions of keys.
loops = static_library(
  'loops',
  'build.cpp',
  'keys.cpp',
  'workloads/cost.cpp',
  'workloads/latency.cpp',
  'workloads/machine.cpp',
  cpp_args: bench_args + [
    '-DUNCOUNTED_LIBRARY="@0@"'.format(uncounted.full_path()),
    '-DOPTIMISED=@0@'.format(optimised.to_int()),
    '-DLIBRARY_ASSERTS=@0@'.format(get_option('assertions').to_int()),
    '-DSANITIZED=@0@'.format((get_option('b_sanitize') != 'none').to_int()),
  ],
  dependencies: bench_dependencies,
)

# The rest is timed once in a thousand operations at most, and compiles sooner at -Og.
driver = static_library(
  'driver',
  'arena.cpp',
  'child.cpp',
  'contestants.cpp',
  'key_files.cpp',
  'main.cpp',
  'options.cpp',
  'output/chart.cpp',
  'output/files.cpp',
  'output/json.cpp',
  'output/text.cpp',
  'race.cpp',
  'results.cpp',
  'system.cpp',
  'workloads/batch.cpp',
  'workloads/bulk.cpp',
  'workloads/counting.cpp',
  'workloads/crowded.cpp',
  'workloads/dependent.cpp',
  'workloads/fill.cpp',
  'workloads/flows.cpp',
  'workloads/grown.cpp',
  'workloads/iteration.cpp',
  'workloads/memory.cpp',
  'workloads/mixes.cpp',
  'workloads/objects.cpp',
  'workloads/own.cpp',
  'workloads/sets.cpp',
  'workloads/small.cpp',
  'workloads/strings.cpp',
  'workloads/workloads.cpp',
  cpp_args: bench_args + [
    '-DCOMPILER="@0@ @1@, -O@2@"'.format(cxx.get_id(), cxx.version(), get_option('optimization')),
    '-DVERSIONS="@0@"'.format(', '.join(versions)),
  ],
  dependencies: bench_dependencies,
  override_options: ['optimization=g'],
)
suite = [tally_calls, loops, driver]

bench = executable(
  'bench',
  'peers/tally.cpp',
  peer_sources,
  cpp_args: bench_args,
  dependencies: bench_dependencies + peer_dependencies,
  link_whole: suite,
  link_depends: uncounted,
)

subdir('tests')
