// A program that knows only the user's shared library.
double bias_gradient(int size);

int main() { return bias_gradient(10) == 1000 ? 0 : 1; }
