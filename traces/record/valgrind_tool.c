// waylab's recorder: a Valgrind tool that sends a program's data accesses down a pipe.
//
// An access to the newest line of its L1 set changes nothing in an LRU cache unless it dirties the
// line. Those are the great majority, and are only counted. decoders/binary.hpp reads the rest.
//
// Each value has a shadow, its origin: the number of the newest record that it was computed from.
// A record names the origin of its address, which tells which misses can be in flight together.
#include "branch_predictor.h"
#include "pub_tool_basics.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_machine.h"
#include "pub_tool_mallocfree.h"
#include "pub_tool_options.h"
#include "pub_tool_threadstate.h"
#include "pub_tool_tooliface.h"
#include "pub_tool_vkiscnums.h"

extern Int VG_(safe_fd)(Int fd);  // moves it out of the program's reach

enum { kLineBytes = 64, kL1Sets = 64, kLongestGap = 4096, kBuffered = 4096, kSpills = 4096 };
enum { kMostThreads = 4096 };  // of a trace
static const Int kMark = 0x7761796c;
static const Long kUntilMark = 1000000000000000000;
enum { kLoad, kStore, kNothing, kThread, kEnded, kReplaced, kEndedAfterFork };

typedef struct {
  ULong line_and_kind;
  UInt instructions;
  UShort accesses[2];  // loads and stores since the last record, this one included
  UInt records_back;   // to the origin of its address; 0 if there is none
  UInt mispredictions;
} Record;

typedef struct {
  ULong key;
  UInt origin;
} Known;

static Long pipe_fd = -1, skip = 0, limit = 0x3fffffffffffffff;
static Long executed, reported;  // instructions
static Bool has_forked;
static UWord string_lines[2];  // by kind: that a string instruction is in, or 0 after any other access
static UShort accesses[2];
static Known newest[kL1Sets];  // by line and kind, as in a record
static Known spills[kSpills];  // by word: recent stores, so that an origin survives the stack
static UInt records, mispredictions;
static UInt resolved;  // the origin of the last mispredicted branch, which all later work awaits
static BranchPredictor predictor;
// Valgrind gives an ended thread's id to the next, so threads are numbered in order of creation.
static UInt *thread_numbers, created_threads, running, announced;
static Record buffer[kBuffered];
static Int buffered;

static void send_buffer(void) {
  const HChar *at = (const HChar*)buffer, *end = (const HChar*)(buffer + buffered);
  for (Int sent; pipe_fd >= 0 && at < end; at += sent)
    if ((sent = VG_(write)(pipe_fd, at, end - at)) <= 0) VG_(exit)(1);
  buffered = 0;
}

static void put_after(UInt origin, ULong line_and_kind) {
  do {
    const Long left = executed > reported ? executed - reported : 0;
    const UInt gap = left < 1 << 24 ? left : 1 << 24;
    reported += gap;
    ++records;
    buffer[buffered++] = (Record){gap < left ? kNothing : line_and_kind, gap,
                                  {accesses[0], accesses[1]}, origin ? records - origin : 0,
                                  mispredictions};
    accesses[kLoad] = accesses[kStore] = mispredictions = 0;
    if (buffered == kBuffered) send_buffer();
  } while (reported < executed);
}

static void put(ULong line_and_kind) { put_after(0, line_and_kind); }

static UInt newer(UInt one, UInt other) { return one > other ? one : other; }

static void report_end(ULong how) {
  put(executed * kLineBytes | how);
  send_buffer();
}

static void finish(Int status) {
  if (executed - skip > limit) executed = skip + limit;
  report_end(has_forked ? kEndedAfterFork : kEnded);
}

static void stop_at_limit(void) {
  if (executed - skip <= limit || pipe_fd < 0) return;
  finish(0);
  VG_(exit)(0);
}

// Returns the origin of what a load gives.
static UWord on_access(Addr address, UWord size_and_kind, UWord instructions, UWord address_origin,
                       UWord value_origin) {
  string_lines[kLoad] = string_lines[kStore] = 0;
  if ((executed += instructions) <= skip) return 0;
  stop_at_limit();
  if (announced != running) {
    put((ULong)(announced = running) * kLineBytes | kThread);
    VG_(memset)(newest, 0xff, sizeof newest);
  }
  const UWord kind = size_and_kind & 1, last = (address + (size_and_kind >> 1) - 1) / kLineBytes;
  ++accesses[kind];
  for (UWord line = address / kLineBytes; line <= last; ++line) {
    const ULong touched = (ULong)line * kLineBytes | kind;
    Known* known = &newest[line % kL1Sets];
    if (known->key == touched || known->key == (touched | kStore)) continue;
    put_after(newer(address_origin, resolved), touched);
    *known = (Known){touched, records};
  }
  if (executed - reported >= kLongestGap || accesses[kind] >= kLongestGap) put(kNothing);
  Known* spill = &spills[address / 8 % kSpills];
  if (kind == kStore) *spill = (Known){address / 8, value_origin};
  return newer(address_origin,
               spill->key == address / 8 ? spill->origin : newest[last % kL1Sets].origin);
}

// Valgrind repeats a string instruction for each element, where a CPU moves a line at a time.
static UWord on_string_access(Addr address, UWord size_and_kind, UWord instructions,
                              UWord address_origin, UWord value_origin) {
  const UWord kind = size_and_kind & 1, line = (address + (size_and_kind >> 1) - 1) / kLineBytes;
  if (string_lines[kind] == line) {
    executed += instructions;
    return address_origin;
  }
  const UWord other_line = string_lines[!kind];
  const UWord origin =
      on_access(address, size_and_kind, instructions + 1, address_origin, value_origin);
  string_lines[kind] = line;
  string_lines[!kind] = other_line;
  return origin;
}

static void on_branch(Addr address, UWord outcome, UWord origin) {
  if (executed < skip) return;
  if (predicts(&predictor, address, outcome > 1 ? outcome * 0x9E3779B1 >> 16 | 2 : outcome)) return;
  ++mispredictions;
  resolved = newer(resolved, origin);
}

static void on_new_thread(ThreadId parent, ThreadId child) {
  if (!thread_numbers) thread_numbers = VG_(calloc)("threads", VG_N_THREADS, sizeof(UInt));
  thread_numbers[child] = 1 + created_threads++ % kMostThreads;
}

static void on_time_slice(ThreadId thread, ULong blocks) {
  stop_at_limit();
  if (running != thread_numbers[thread] && announced) put(kNothing);
  running = thread_numbers[thread];
}

static void on_fork_in_parent(ThreadId thread) { has_forked = True; }

static void on_fork_in_child(ThreadId thread) {
  VG_(close)(pipe_fd);
  pipe_fd = -1;
}

static void before_call(ThreadId thread, UInt call, UWord* arguments, UInt count) {
  if (call == __NR_execve || call == __NR_execveat) report_end(kReplaced);
  // No real process has this number, so asking after it is harmless.
  if (call == __NR_getpgid && (Int)arguments[0] == kMark && skip == kUntilMark)
    reported = skip = executed;
}

static void after_call(ThreadId thread, UInt call, UWord* arguments, UInt count, SysRes result) {}

// The superblock being built, and its instructions that no statement has counted yet.
typedef struct {
  IRSB* block;
  UWord uncounted;
  IRExpr** origins;    // by temporary; null if it has none
  Int shadow_offset;   // from a register to its origin
  Addr address, next;  // of the instruction, and of the one after it
  Bool is_string;      // that instruction is x86's rep movs or rep stos
} Builder;

static Bool is_repeated_string(const UChar* code, UInt length) {
#ifdef VGA_amd64
  Bool repeats = False;
  for (; length > 1; --length, ++code) {
    if (*code == 0xf3)
      repeats = True;
    else if (*code != 0x66 && *code != 0x67 && *code >> 4 != 4)  // the prefixes for sizes
      return False;
  }
  return repeats && (*code >> 1 == 0xa4 >> 1 || *code >> 1 == 0xaa >> 1);
#else
  return False;
#endif
}

static IRExpr* assigned(Builder* out, IRType type, IRExpr* value) {
  const IRTemp temporary = newIRTemp(out->block->tyenv, type);
  addStmtToIRSB(out->block, IRStmt_WrTmp(temporary, value));
  return IRExpr_RdTmp(temporary);
}

static IRExpr* origin_of(Builder* out, const IRExpr* atom) {
  return atom && atom->tag == Iex_RdTmp ? out->origins[atom->Iex.RdTmp.tmp] : NULL;
}

static IRExpr* origin_word(Builder* out, const IRExpr* atom) {
  IRExpr* origin = origin_of(out, atom);
  return origin ? assigned(out, Ity_I64, IRExpr_Unop(Iop_32Uto64, origin)) : mkIRExpr_HWord(0);
}

static IRExpr* newest_origin(Builder* out, IRExpr** atoms) {
  IRExpr* found = NULL;
  for (; *atoms; ++atoms) {
    IRExpr* origin = origin_of(out, *atoms);
    if (found && origin) origin = assigned(out, Ity_I32, IRExpr_Binop(Iop_Max32U, found, origin));
    if (origin) found = origin;
  }
  return found;
}

static void add_count(Builder* out) {
  if (!out->uncounted) return;
  IRExpr* counter = mkIRExpr_HWord((HWord)&executed);
  IRExpr* before = assigned(out, Ity_I64, IRExpr_Load(Iend_LE, Ity_I64, counter));
  IRExpr* sum = IRExpr_Binop(Iop_Add64, before, mkIRExpr_HWord(out->uncounted));
  addStmtToIRSB(out->block, IRStmt_Store(Iend_LE, counter, assigned(out, Ity_I64, sum)));
  out->uncounted = 0;
}

// `stored` is null for a load, and for a store of a value that is not at hand.
static IRExpr* add_access(Builder* out, IRExpr* address, UWord size, UWord kind, IRExpr* stored,
                          IRExpr* guard) {
  if (guard) add_count(out);
  IRExpr** arguments =
      mkIRExprVec_5(address, mkIRExpr_HWord(size << 1 | kind), mkIRExpr_HWord(out->uncounted),
                    origin_word(out, address), origin_word(out, stored));
  const IRTemp result = newIRTemp(out->block->tyenv, Ity_I64);
  void* helper = VG_(fnptr_to_fnentry)(out->is_string ? on_string_access : on_access);
  IRDirty* call = unsafeIRDirty_1_N(result, 0, "on_access", helper, arguments);
  if (guard) call->guard = guard;
  addStmtToIRSB(out->block, IRStmt_Dirty(call));
  out->uncounted = 0;
  return guard ? NULL : assigned(out, Ity_I32, IRExpr_Unop(Iop_64to32, IRExpr_RdTmp(result)));
}

static void add_branch(Builder* out, IRExpr* outcome, IRExpr* decider) {
  IRExpr** arguments =
      mkIRExprVec_3(mkIRExpr_HWord(out->address), outcome, origin_word(out, decider));
  addStmtToIRSB(out->block, IRStmt_Dirty(unsafeIRDirty_0_N(
                                0, "on_branch", VG_(fnptr_to_fnentry)(on_branch), arguments)));
}

// Valgrind may leave a block where a branch is taken or where it is not.
static void add_exit(Builder* out, IRExpr* guard, const IRConst* target) {
  IRExpr* taken = guard;
  if (target->Ico.U64 == out->next) taken = assigned(out, Ity_I1, IRExpr_Unop(Iop_Not1, guard));
  add_branch(out, assigned(out, Ity_I64, IRExpr_Unop(Iop_1Uto64, taken)), guard);
}

#define SIZE_OF(value) sizeofIRType(typeOfIRExpr(out->block->tyenv, value))

static IRExpr* origin_of_result(Builder* out, IRExpr* value) {
  switch (value->tag) {
    case Iex_Load:
      return add_access(out, value->Iex.Load.addr, SIZE_OF(value), kLoad, NULL, NULL);
    case Iex_Get:
      return assigned(out, Ity_I32,
                      IRExpr_Get(value->Iex.Get.offset / 8 * 8 + out->shadow_offset, Ity_I32));
    case Iex_Unop:
      return origin_of(out, value->Iex.Unop.arg);
    case Iex_Binop:
      return newest_origin(out, mkIRExprVec_2(value->Iex.Binop.arg1, value->Iex.Binop.arg2));
    case Iex_Triop:
      return newest_origin(
          out, mkIRExprVec_2(value->Iex.Triop.details->arg2, value->Iex.Triop.details->arg3));
    case Iex_ITE:
      return newest_origin(
          out, mkIRExprVec_3(value->Iex.ITE.cond, value->Iex.ITE.iftrue, value->Iex.ITE.iffalse));
    case Iex_CCall:
      return newest_origin(out, value->Iex.CCall.args);
    default:
      return origin_of(out, value);
  }
}

static void observe(Builder* out, const IRStmt* statement) {
  if (statement->tag == Ist_IMark) {
    out->address = statement->Ist.IMark.addr;
    out->next = out->address + statement->Ist.IMark.len;
    out->is_string = is_repeated_string((const UChar*)out->address, statement->Ist.IMark.len);
    out->uncounted += !out->is_string;
  } else if (statement->tag == Ist_Exit) {
    add_count(out);
    if (statement->Ist.Exit.jk == Ijk_Boring && !out->is_string)
      add_exit(out, statement->Ist.Exit.guard, statement->Ist.Exit.dst);
  } else if (statement->tag == Ist_WrTmp) {
    out->origins[statement->Ist.WrTmp.tmp] = origin_of_result(out, statement->Ist.WrTmp.data);
  } else if (statement->tag == Ist_Put) {
    IRExpr* origin = origin_of(out, statement->Ist.Put.data);
    addStmtToIRSB(out->block, IRStmt_Put(statement->Ist.Put.offset / 8 * 8 + out->shadow_offset,
                                         origin ? origin : IRExpr_Const(IRConst_U32(0))));
  } else if (statement->tag == Ist_Store) {
    IRExpr* value = statement->Ist.Store.data;
    add_access(out, statement->Ist.Store.addr, SIZE_OF(value), kStore, value, NULL);
  } else if (statement->tag == Ist_LoadG) {
    const IRLoadG* load = statement->Ist.LoadG.details;
    IRType widened, loaded;
    typeOfIRLoadGOp(load->cvt, &widened, &loaded);
    add_access(out, load->addr, sizeofIRType(loaded), kLoad, NULL, load->guard);
  } else if (statement->tag == Ist_StoreG) {
    const IRStoreG* store = statement->Ist.StoreG.details;
    add_access(out, store->addr, SIZE_OF(store->data), kStore, store->data, store->guard);
  } else if (statement->tag == Ist_CAS) {
    const IRCAS* swap = statement->Ist.CAS.details;
    const UWord size = SIZE_OF(swap->dataLo) * (swap->dataHi ? 2 : 1);
    for (UWord kind = kLoad; kind <= kStore; ++kind)
      add_access(out, swap->addr, size, kind, NULL, NULL);
  } else if (statement->tag == Ist_Dirty && statement->Ist.Dirty.details->mFx != Ifx_None) {
    const IRDirty* helper = statement->Ist.Dirty.details;
    if (helper->mFx != Ifx_Write) add_access(out, helper->mAddr, helper->mSize, kLoad, NULL, NULL);
    if (helper->mFx != Ifx_Read) add_access(out, helper->mAddr, helper->mSize, kStore, NULL, NULL);
  }
}

static IRSB* instrument(VgCallbackClosure* closure, IRSB* given, const VexGuestLayout* layout,
                        const VexGuestExtents* extents, const VexArchInfo* host, IRType guest_word,
                        IRType host_word) {
  IRExpr** origins = VG_(calloc)("origins", given->tyenv->types_used + 1, sizeof *origins);
  Builder out = {deepCopyIRSBExceptStmts(given), 0, origins, layout->total_sizeB, 0, 0, False};
  Bool in_preamble = True;
  for (Int index = 0; index < given->stmts_used; ++index) {
    in_preamble &= given->stmts[index]->tag != Ist_IMark;
    if (!in_preamble) observe(&out, given->stmts[index]);
    addStmtToIRSB(out.block, given->stmts[index]);
  }
  add_count(&out);
  if (given->next->tag == Iex_RdTmp && given->jumpkind != Ijk_Ret)
    add_branch(&out, given->next, given->next);
  VG_(free)(origins);
  return out.block;
}

static Bool read_option(const HChar* option) {
  return VG_INT_CLO(option, "--pipe", pipe_fd) || VG_INT_CLO(option, "--skip", skip) ||
         VG_INT_CLO(option, "--limit", limit);
}

static void print_no_usage(void) {}

static void start(void) {
  pipe_fd = VG_(safe_fd)(pipe_fd);
  reported = skip;
}

static void declare(void) {
  VG_(details_name)("waylab");
  VG_(details_description)("the recorder of waylab trace record");
  VG_(details_copyright_author)("");
  VG_(details_bug_reports_to)("the waylab project");
  VG_(basic_tool_funcs)(start, instrument, finish);
  VG_(needs_command_line_options)(read_option, print_no_usage, print_no_usage);
  VG_(needs_syscall_wrapper)(before_call, after_call);
  VG_(track_pre_thread_ll_create)(on_new_thread);
  VG_(track_start_client_code)(on_time_slice);
  VG_(atfork)(NULL, on_fork_in_parent, on_fork_in_child);
}

VG_DETERMINE_INTERFACE_VERSION(declare)
