slotd_library(slotd_slots STATIC)
target_link_libraries(slotd_slots PUBLIC slotd_net)
