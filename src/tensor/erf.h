/* The error function of vectors, for the type that real.h has chosen: a polynomial for each of 16 pieces. */
#pragma once

#include "simd/float_parts.h"
#include "simd/lookup.h"

/* Piece k lies around c = k ERF_STEP. From ERF_SATURATES on, erf rounds to 1. */
static const Real ERF_STEP = 25.0 / 64, ERF_SATURATES = 6;

/* Column k has erf c, and then the Chebyshev interpolant in d of (erf(c + d) - erf c) / d over its piece. */
#if REAL_BITS == 32
static const LookupTable ERF_TERMS[] = {
    {{0, 0x1.ad6896p-2F, 0x1.76287p-1F, 0x1.ce1962p-1F, 0x1.f21cap-1F, 0x1.fd0f54p-1F, 0x1.ff87b2p-1F,
      0x1.fff18ep-1F, 0x1.fffeb4p-1F, 0x1.ffffeap-1F, 0x1.fffffep-1F, 0x1p+0F, 0x1p+0F, 0x1p+0F, 0x1p+0F,
      0x1p+0F}},
    {{0x1.20dd76p+0F, 0x1.eff8c4p-1F, 0x1.39ccc2p-1F, 0x1.24a554p-2F, 0x1.924708p-4F, 0x1.978ae2p-6F,
      0x1.30499ap-8F, 0x1.4ee16ap-11F, 0x1.0f9e9cp-14F, 0x1.44bc28p-18F, 0x1.1e21cap-22F, 0x1.73a056p-27F,
      0x1.63bba2p-32F, 0x1.f5f1dep-38F, 0x1.0501ap-43F, 0x1.9023a4p-50F}},
    {{-0x1.147448p-22F, -0x1.837a58p-2F, -0x1.ea4feep-2F, -0x1.56f1bep-2F, -0x1.3a478p-3F, -0x1.8dfda6p-5F,
      -0x1.64964p-7F, -0x1.c9d7fcp-10F, -0x1.a86726p-13F, -0x1.1d682ep-16F, -0x1.176a68p-20F, -0x1.8f2dep-25F,
      -0x1.a0d1c4p-30F, -0x1.3e8b6p-35F, -0x1.64b5c4p-41F, -0x1.24e536p-47F}},
    {{-0x1.81233cp-2F, -0x1.cb7a3ap-3F, 0x1.713e52p-5F, 0x1.54bdbp-3F, 0x1.04566p-3F, 0x1.c251f2p-5F,
      0x1.fa743cp-7F, 0x1.85542cp-9F, 0x1.a338a2p-12F, 0x1.408d9ep-15F, 0x1.5f2516p-19F, 0x1.152366p-23F,
      0x1.3c7826p-28F, 0x1.06353p-33F, 0x1.3bf38ap-39F, 0x1.154b6p-45F}},
    {{-0x1.6201a4p-12F, 0x1.5c0bp-3F, 0x1.22cd38p-3F, 0x1.cfac08p-7F, -0x1.8a79f2p-5F, -0x1.33162cp-5F,
      -0x1.daa7c4p-7F, -0x1.c810d6p-9F, -0x1.24481cp-11F, -0x1.022c1p-14F, -0x1.4017p-18F, -0x1.19b5d2p-22F,
      -0x1.62b0fep-27F, -0x1.412b08p-32F, -0x1.a3f40ap-38F, -0x1.8daccap-44F}},
    {{0x1.dbea96p-4F, 0x1.4bf074p-5F, -0x1.d18be4p-5F, -0x1.cbc84cp-5F, -0x1.11e562p-7F, 0x1.9bd00cp-7F,
      0x1.24f01ep-7F, 0x1.82e8b6p-9F, 0x1.368558p-11F, 0x1.48314ap-14F, 0x1.d9f62ep-18F, 0x1.dd62a6p-22F,
      0x1.53bad8p-26F, 0x1.58a5f2p-31F, 0x1.f58d06p-37F, 0x1.06f8eap-42F}},
    {{-0x1.f919cp-7F, -0x1.9980f4p-5F, -0x1.74344ap-6F, 0x1.267072p-6F, 0x1.15a0d4p-6F, 0x1.cc4c36p-10F,
      -0x1.9442cap-9F, -0x1.c6461p-10F, -0x1.e0f3d2p-12F, -0x1.341cd4p-14F, -0x1.026ba8p-17F,
      -0x1.267f56p-21F, -0x1.d1c58cp-26F, -0x1.031p-30F, -0x1.9926c2p-36F, -0x1.cdcbecp-42F}},
};
#else
static const LookupTable ERF_TERMS[] = {
    {{0, 0x1.ad68966569a87p-2, 0x1.762870f720c6fp-1, 0x1.ce1962c0e0d8bp-1, 0x1.f21c9f12f0677p-1,
      0x1.fd0f5317f582fp-1, 0x1.ff87b1913e853p-1, 0x1.fff18ebe2b0e1p-1, 0x1.fffeb3ebb267bp-1,
      0x1.ffffe9bf4098cp-1, 0x1.fffffee3cc32cp-1, 0x1.fffffff57632dp-1, 0x1.ffffffffb5be5p-1,
      0x1.fffffffffe7cp-1, 0x1.fffffffffffa2p-1, 0x1.fffffffffffffp-1}},
    {{0x1.20dd750429b6dp+0, 0x1.eff8c4b1375dcp-1, 0x1.39ccc1b136d5bp-1, 0x1.24a55399ea238p-2,
      0x1.92470a61b6965p-4, 0x1.978ae8b55ce23p-6, 0x1.30499b503957bp-8, 0x1.4ee1429bf7c98p-11,
      0x1.0f9e1b4dd370bp-14, 0x1.44ba864670a78p-18, 0x1.1e1e857adc517p-22, 0x1.7397c5a66ad7cp-27,
      0x1.63ac6b4ec84ecp-32, 0x1.f5cc77179184bp-38, 0x1.04e15ecbb150bp-43, 0x1.8fd4e01502603p-50}},
    {{0x1.10fe3adb9c728p-54, -0x1.837a59aa73412p-2, -0x1.ea4feea4e5addp-2, -0x1.56f1bdf85e61bp-2,
      -0x1.3a47801c56a57p-3, -0x1.8dfda7411cb47p-5, -0x1.6496420203333p-7, -0x1.c9d7f9113cc89p-10,
      -0x1.a8670aa99a5b2p-13, -0x1.1d67f003e8ea2p-16, -0x1.1769ce59fb338p-20, -0x1.8f2c0951c8318p-25,
      -0x1.a0ce0dc06883ep-30, -0x1.3e864998b9f68p-35, -0x1.64ac1f9b78734p-41, -0x1.24d86a21b4a73p-47}},
    {{-0x1.812746b037aebp-2, -0x1.cb7bf78e2edp-3, 0x1.715e59533cbd6p-5, 0x1.54c0d66d78b94p-3,
      0x1.0453f90d3bfb7p-3, 0x1.c24b2053e163ep-5, 0x1.fa73d7eb1c52ep-7, 0x1.856614216607fp-9,
      0x1.a3737e2a2a0e4p-12, 0x1.40ee07ac3357fp-15, 0x1.5fe5d475653e6p-19, 0x1.161fb53aa49d1p-23,
      0x1.3e380de0ab2a3p-28, 0x1.085b867d08e2bp-33, 0x1.3fa83089c30b5p-39, 0x1.19d120cc369eap-45}},
    {{0x1.853af537b64c1p-40, 0x1.5c0fc77610e55p-3, 0x1.22cdbdb4cd818p-3, 0x1.cf82bac1b1b3fp-7,
      -0x1.8a7c6a23935dcp-5, -0x1.33137b26e208dp-5, -0x1.daa3005c2ce97p-7, -0x1.c812e602c52ap-9,
      -0x1.24544f02d3cb8p-11, -0x1.02488b68c52ffp-14, -0x1.405da0486909cp-18, -0x1.1a2239f3c21ddp-22,
      -0x1.638bc4fcc8af4p-27, -0x1.4256993a5311p-32, -0x1.a62b70a4aecfap-38, -0x1.909da70523fbcp-44}},
    {{0x1.ce2f219b8fe6bp-4, 0x1.4dd7b2d27f035p-5, -0x1.da50ae4cd88dbp-5, -0x1.cf38b99faff8ap-5,
      -0x1.075c0883312aap-7, 0x1.a342ba173cb6fp-7, 0x1.250942c207da6p-7, 0x1.7e02d8b6b355bp-9,
      0x1.2e7e764042526p-11, 0x1.3b124fc2c663ep-14, 0x1.bfc96a8ffa5e9p-18, 0x1.bb32dde65186cp-22,
      0x1.3575380c64ec5p-26, 0x1.338c415b9da58p-31, 0x1.b5c5fcc2ab667p-37, 0x1.c0559e61542d2p-43}},
    {{0x1.124a3f88cff84p-29, -0x1.9ebc1de3f3bffp-5, -0x1.75578f4416501p-6, 0x1.2c172706c339bp-6,
      0x1.16f9c9c4330c7p-6, 0x1.b4bbc501dd4c1p-10, -0x1.997578cbe5c33p-9, -0x1.c522939ab6dd4p-10,
      -0x1.da496e509c03ep-12, -0x1.2c59503c81eafp-14, -0x1.f19ff5f3dcd5bp-18, -0x1.17c6eef316612p-21,
      -0x1.b41f32bbe87e2p-26, -0x1.dd9c4da46efe2p-31, -0x1.72de29e63af0bp-36, -0x1.9b1e98361f011p-42}},
    {{-0x1.b82d0ac05efc7p-6, -0x1.099787e1f5768p-8, 0x1.3533149bce593p-6, 0x1.e06b9a98e9ffep-8,
      -0x1.74c2f9fe988ddp-8, -0x1.04938627558d6p-8, -0x1.3903677fd0e6p-15, 0x1.58341d4b9016ap-11,
      0x1.176cf3b6d3a43p-12, 0x1.c5585c1d23d98p-15, 0x1.c0c4dc9a9f051p-18, 0x1.22b722444a29dp-21,
      0x1.fe6a8541a5cdfp-26, 0x1.35e001126c6b1p-30, 0x1.07b1d6a94b672p-35, 0x1.3d78274e2039ep-41}},
    {{0x1.e423ae6372a7fp-22, 0x1.707489d3cf2cep-7, 0x1.39c815b5ad38dp-10, -0x1.8df7e81177df7p-8,
      -0x1.760c677675bc3p-10, 0x1.9f5a24ac61731p-10, 0x1.6a6d8520f0866p-11, -0x1.48c1c4e4a475p-14,
      -0x1.d2ac714cdb783p-14, -0x1.0dba21519518ep-15, -0x1.4b9df07711409p-18, -0x1.f8ad8f5c3a76ep-22,
      -0x1.f8af77873764bp-26, -0x1.5637cf793d331p-30, -0x1.40c64f8852f2cp-35, -0x1.a4f9050c4b541p-41}},
    {{0x1.561e22cbbaf06p-8, -0x1.89fb64f9af028p-13, -0x1.fc2c62b0d4b51p-9, 0x1.469146ea5b1fdp-13,
      0x1.a3cba75feeb1bp-10, 0x1.66b74502a4925p-14, -0x1.71eeabc67bb6fp-12, -0x1.4fb8c25d7da0dp-14,
      0x1.ab0639cdac873p-16, 0x1.ea5785f201ac1p-17, 0x1.91336647ec75ep-19, 0x1.70c30c125b5p-22,
      0x1.aa39cda4ccd0cp-26, 0x1.4593a72b8c78cp-30, 0x1.51f145b8dc701p-35, 0x1.e50d2bab5d44p-41}},
    {{0x1.4cd122ac667f3p-16, -0x1.041065095b4e1p-9, 0x1.9c021f428b777p-12, 0x1.1168c03fe7b1fp-10,
      -0x1.02b2ebe31f279p-12, -0x1.4a5eebdae318ap-12, 0x1.6435e12237f8fp-15, 0x1.e40f18a0f51e7p-15,
      0x1.0401ee4d0e4dep-18, -0x1.31e5456d8e2acp-18, -0x1.8715676b56522p-20, -0x1.c678da08f3215p-23,
      -0x1.35ffa0b9d8fc3p-26, -0x1.0e02d342b5fe7p-30, -0x1.38ea407faee7ap-35, -0x1.ee48347bddb3dp-41}},
    {{-0x1.e3ecb2ad5ced4p-11, 0x1.5e39980fadf0fp-13, 0x1.2b7a99fb6b8d1p-11, -0x1.fa945cb9f33ecp-13,
      -0x1.910c18d04d265p-13, 0x1.91c0ea2a7b989p-14, 0x1.4e95bd35a537cp-15, -0x1.0006790ed96c6p-16,
      -0x1.ae4b9cf7e3982p-18, 0x1.071166fa9c70fp-21, 0x1.25149fc9da7a7p-21, 0x1.dc2655ecda01bp-24,
      0x1.902171c9ebae3p-27, 0x1.9884eb548ac22p-31, 0x1.0e26d11e1d1f3p-35, 0x1.deecfd498329ep-41}},
    {{0x1.1c9f695739e7p-13, 0x1.2b440d653b117p-12, -0x1.14f00ef13dffap-13, -0x1.c94e3b89aa344p-14,
      0x1.6856d1f56d41cp-14, 0x1.100960afffe29p-16, -0x1.6b9d0a551d4bap-16, -0x1.d349d2c9bc8bfp-20,
      0x1.6b7e14aa623a8p-19, 0x1.a7faf3eeac8dap-22, -0x1.1cd3ba0951e4bp-23, -0x1.8f02e6b18d6d2p-25,
      -0x1.ac5cb8b944c08p-28, -0x1.020c8c1d36c63p-31, -0x1.84113cd5cf21bp-36, -0x1.7e9fedc0f441ep-41}},
};
#endif

ALWAYS_INLINE Vec vec_erf(Vec x)
{
    Vec size = vec_min(vec_splat(ERF_SATURATES), vec_abs(x));
    Vec shifted = vec_fma(size, vec_splat(1 / ERF_STEP), vec_splat(SHIFTER));
    Vec offset = vec_fma(shifted - SHIFTER, vec_splat(-ERF_STEP), size);
    Vec sum = vec_lookup(&ERF_TERMS[COUNT_OF(ERF_TERMS) - 1], (Bits)shifted);
    UNROLLED
    for (int i = COUNT_OF(ERF_TERMS) - 2; i >= 0; i--)
        sum = vec_fma(sum, offset, vec_lookup(&ERF_TERMS[i], (Bits)shifted));
    return with_sign_of(sum, x);
}
