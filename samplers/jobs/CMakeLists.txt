tessera_plugin(jobs SOURCES jobs.cpp block_stack.cpp io_tally.cpp job_cgroup.cpp usage.cpp
               LIBRARIES samplers_common)
