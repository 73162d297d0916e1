sync_point_args = tally_args + ['-DTALLY_SYNC_POINTS']
sync_point_library = static_library(
  'tally_sync_points',
  tally_sources,
  c_args: sync_point_args,
  include_directories: tally_includes,
  dependencies: tally_dependencies,
  link_whole: libstats,
)

# These tests look inside the table, so they are compiled as the library is.
with_sync_points = declare_dependency(
  compile_args: sync_point_args,
  include_directories: include_directories('../../lib'),
  dependencies: [support, tally_dependencies],
)
protocol_harness = static_library(
  'protocol_harness',
  'hashes.c',
  'history.c',
  'stage.c',
  'trial.c',
  'workload.c',
  dependencies: with_sync_points,
)

stage_wraps = []
foreach call : ['tally_futex_wait',  'tally_join', 'tally_spawn']
  stage_wraps += '-Wl,--wrap=' + call
endforeach

protocol_programs = [
  'checker',
  'chosen_schedules',
  'clumps',
  'compaction',
  'head_writes',
  'hot_key',
  'linearizable',
  'parked_resize',
  'random_schedules',
  'slabs',
]
foreach name : protocol_programs
  program = executable(
    'test_' + name,
    'test_' + name + '.c',
    dependencies: with_sync_points,
    link_whole: protocol_harness,
    link_with: sync_point_library,
    link_args: stage_wraps,
  )
  soaks = name in ['linearizable', 'random_schedules']
  test(name, program, suite: ['protocol'] + (soaks ? ['soak'] : []), timeout: 600)
endforeach

# Sync points or a sanitizer would give the processor time to hide what this one looks for.
if not sanitized
  test(
    'store_order',
    executable('test_store_order', 'test_store_order.c', dependencies: [support, tally_dep]),
    suite: 'protocol',
    timeout: 600,
  )
endif

test(
  'no_trace_of_sync_points',
  find_program('no_trace'),
  args: [sync_point_library, libtally.get_static_lib(), libtally.get_shared_lib()],
  suite: ['protocol', 'once'],
  timeout: 120,
)

if find_program('spin', required: get_option('tests')).found()
  check_model = find_program('check_model')
  # Three new heads both split and merge the old chains. One makes a chain of several buckets, in
  # which key 2 is the one that gets pulled forward, and in wide slots shares a word with key 0.
  foreach search : [['1', '2'], ['1', '0', 'WIDE'], ['3', '0'], ['3', '1'], ['3', '2'], ['3', '3'], ['faults']]
    name = 'model_' + '_'.join(search)
    test(name, check_model, args: search, suite: ['protocol', 'slow'], timeout: 1200)
  endforeach
endif
