cmake_minimum_required(VERSION 3.20.6)

project(LungStrata)

set(EXTENSION_HOMEPAGE "https://github.com/LungStrata/LungStrata")
set(EXTENSION_CATEGORY "Quantification")
set(EXTENSION_CONTRIBUTORS "The LungStrata project")
set(EXTENSION_DESCRIPTION "Quantitative lung CT and PET/CT research: body-habitus phenotypes, invasiveness of ground-glass nodules, and multi-block radiomics models.")
set(EXTENSION_ICONURL "${EXTENSION_HOMEPAGE}/raw/main/LungStrata.png")
set(EXTENSION_SCREENSHOTURLS "${EXTENSION_HOMEPAGE}/raw/main/docs/images/overview.png")
set(EXTENSION_DEPENDS "NA")

find_package(Slicer REQUIRED)
include(${Slicer_USE_FILE})

# The shared library and the engine are installed as packages beside the modules.
file(GLOB_RECURSE SHARED_SCRIPTS CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  LungStrataLib/*.py
  lungstrata/*.py
  )
slicerMacroBuildScriptedModule(
  NAME LungStrataLib
  SCRIPTS ${SHARED_SCRIPTS}
  RESOURCES
    lungstrata/parenchyma/built_in_classifier.json
    lungstrata/py.typed
    lungstrata/report/report.html
    lungstrata/requirements.txt
  )

add_subdirectory(LungPhenotyping)
add_subdirectory(GGNInvasiveness)
add_subdirectory(CTCRadiomics)

include(${Slicer_EXTENSION_GENERATE_CONFIG})
include(${Slicer_EXTENSION_CPACK})
