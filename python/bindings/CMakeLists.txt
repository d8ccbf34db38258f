find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(_core STABLE_ABI NB_DOMAIN shardwork)
shardwork_add_sources(_core . EXCEPT mpi_module)
# The bindings see the public headers alone, so C++ users can do whatever Python can.
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(_core PRIVATE $<LINK_ONLY:shardwork_core> shardwork_flags)
# Keeps our CUDA runtime apart from the one that PyTorch or CuPy has loaded.
target_link_options(_core PRIVATE LINKER:--exclude-libs,ALL)
install(TARGETS _core DESTINATION shardwork COMPONENT python)

if(with_mpi)
  nanobind_add_module(_mpi STABLE_ABI NB_DOMAIN shardwork mpi_module.cpp ${PROJECT_SOURCE_DIR}/src/mpi/mpi.cpp)
  target_include_directories(_mpi PRIVATE ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(_mpi PRIVATE MPI::MPI_CXX)
  set_target_properties(_mpi PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS _mpi DESTINATION shardwork COMPONENT python)
endif()
