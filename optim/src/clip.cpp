#include <voxgrad/optimizer.hpp>
