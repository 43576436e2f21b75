#pragma once

#define HIP_VERSION 50200000
