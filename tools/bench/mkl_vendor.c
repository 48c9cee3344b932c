/* MKL runs generic code on processors that are not Intel's. Preloading this answers its question about the
 * vendor, so that it chooses by instruction set alone. */

typedef int VendorTest(void);

static int is_intel(void)
{
    return 1;
}

/* Older versions call the test. */
VendorTest mkl_serv_intel_cpu_true __attribute__((alias("is_intel")));
VendorTest mkl_serv_intel_cpu __attribute__((alias("is_intel")));

static VendorTest *vendor_test(void)
{
    return is_intel;
}

/* MKL 2025 asks for its address. */
VendorTest *mkl_serv_get_cpu_true(void) __attribute__((alias("vendor_test")));
VendorTest *mkl_serv_get_cpu(void) __attribute__((alias("vendor_test")));
