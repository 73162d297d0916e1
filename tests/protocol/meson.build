sync_point_args = ['-DTALLY_SYNC_POINTS="base/sync_point.h"']
sync_point_library = static_library(
  'tally_sync_points',
  tally_sources,
  c_args: tally_args + sync_point_args,
  include_directories: tally_includes,
  dependencies: tally_dependencies,
  link_whole: libstats,
)

# These tests look inside the table, and their inlined calls need the sync points too.
with_sync_points = declare_dependency(
  compile_args: option_args + sync_point_args,
  include_directories: include_directories('../../lib'),
  dependencies: [support_headers, tally_dependencies],
)
protocol_harness = static_library(
  'protocol_harness',
  'hashes.c',
  'history.c',
  'stage.c',
  'trial.c',
  'workload.c',
  support_sources,
  dependencies: with_sync_points,
)

stage_wraps = []
foreach call : ['tally_futex_wait', 'tally_futex_wake_all', 'tally_join', 'tally_spawn']
  stage_wraps += '-Wl,--wrap=' + call
endforeach

protocol_programs = [
  'attempts',
  'checker',
  'chosen_schedules',
  'clumps',
  'compaction',
  'drafts',
  'hot_key',
  'linearizable',
  'parked_collector',
  'parked_resize',
  'random_schedules',
  'slabs',
  'watches',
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
    is_parallel: false, # its two threads need a processor each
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
  # One new head makes a chain of several buckets, in which long keys share their first words. Three
  # both split and merge the old chains.
  searches = {
    'one_head': ['protocol'],
    'long_slots': ['protocol', 'LONG_KEYS', 'LONG_VALUES'],
    'three_heads': ['protocol', 'NEW_HEADS=3'],
    'drafts': ['drafts'],
    'shared_draft': ['drafts', 'SHARED'],
    'waiting': ['waiting'],
    'deadlines': ['waiting', 'DEADLINES'],
    'faults': ['faults'],
  }
  foreach name, search : searches
    test('model_' + name, check_model, args: search, suite: ['protocol', 'slow'], timeout: 1200)
  endforeach
endif
