/* Comes first in the MSVC check. MinGW's system headers need to be read as GNU C; the four headers
   then see what they would under cl.exe: _MSC_VER, and neither __GNUC__ nor __clang__. */
#if defined(_MSC_VER)
#pragma clang system_header
#pragma push_macro("_MSC_VER")
#undef _MSC_VER
#define __GNUC__ 4
#define __GNUC_MINOR__ 9
#define __GNUC_STDC_INLINE__ 1
#define __declspec(what) __attribute__((what))
#define __USE_MINGW_ANSI_STDIO 0
#define __CRT__NO_INLINE
#define _X86INTRIN_H_INCLUDED
#define __X86INTRIN_H
#define __EMMINTRIN_H
#define WIN32_LEAN_AND_MEAN

#include <_mingw.h>
#undef __MINGW_INTRIN_INLINE
#include <assert.h>
#include <errno.h>
#include <float.h>
#include <limits.h>
#include <process.h>
#include <signal.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <wchar.h>
#ifdef WINDOWS_H_FIRST
#include <windows.h>
#endif

#undef __declspec
#undef __GNUC__
#undef __GNUC_MINOR__
#undef __clang__
#undef __MINGW32__
#undef __MINGW64__
#pragma pop_macro("_MSC_VER")
#endif
