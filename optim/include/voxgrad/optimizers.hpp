// An older name for <voxgrad/optimizer.hpp>, which has SGD, Adam and the rest.
#pragma once
#include <voxgrad/optimizer.hpp>
