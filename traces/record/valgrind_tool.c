// waylab's recorder: a Valgrind tool that sends a program's data accesses down a pipe.
//
// An access to the newest line of its L1 set changes nothing in an LRU cache unless it dirties the
// line. Those are the great majority, and are only counted. decoders/binary.hpp reads the rest.
#include "pub_tool_basics.h"
#include "pub_tool_libcassert.h"
#include "pub_tool_libcbase.h"
#include "pub_tool_libcfile.h"
#include "pub_tool_libcproc.h"
#include "pub_tool_machine.h"
#include "pub_tool_options.h"
#include "pub_tool_tooliface.h"
#include "pub_tool_vkiscnums.h"

extern Int VG_(safe_fd)(Int fd);  // moves it out of the program's reach

enum { kLineBytes = 64, kL1Sets = 64, kLongestGap = 4096, kBuffered = 4096 };
enum { kLoad, kStore, kNothing, kThread, kEnded, kReplaced };

typedef struct {
  ULong line_and_kind;
  UInt instructions;
  UShort accesses[2];  // loads and stores since the last record, this one included
} Record;

static Long pipe_fd = -1, skip = 0, limit = 0x3fffffffffffffff;
static Long executed, reported;  // instructions
static UShort accesses[2];
static ULong newest[kL1Sets];  // as in a record
static ThreadId running, announced;
static Record buffer[kBuffered];
static Int buffered;

static void send_buffer(void) {
  const HChar *at = (const HChar*)buffer, *end = (const HChar*)(buffer + buffered);
  for (Int sent; pipe_fd >= 0 && at < end; at += sent)
    if ((sent = VG_(write)(pipe_fd, at, end - at)) <= 0) VG_(exit)(1);
  buffered = 0;
}

static void put(ULong line_and_kind) {
  do {
    const Long left = executed > reported ? executed - reported : 0;
    const UInt gap = left < 1 << 24 ? left : 1 << 24;
    reported += gap;
    buffer[buffered++] =
        (Record){gap < left ? kNothing : line_and_kind, gap, {accesses[0], accesses[1]}};
    accesses[kLoad] = accesses[kStore] = 0;
    if (buffered == kBuffered) send_buffer();
  } while (reported < executed);
}

static void report_end(ULong how) {
  put(executed * kLineBytes | how);
  send_buffer();
}

static void finish(Int status) {
  if (executed - skip > limit) executed = skip + limit;
  report_end(kEnded);
}

static void stop_at_limit(void) {
  if (executed - skip <= limit || pipe_fd < 0) return;
  finish(0);
  VG_(exit)(0);
}

static VG_REGPARM(3) void on_access(Addr address, UWord size_and_kind, UWord instructions) {
  if ((executed += instructions) <= skip) return;
  stop_at_limit();
  if (announced != running) {
    put((ULong)(announced = running) * kLineBytes | kThread);
    VG_(memset)(newest, 0xff, sizeof newest);
  }
  const UWord kind = size_and_kind & 1, last = (address + (size_and_kind >> 1) - 1) / kLineBytes;
  ++accesses[kind];
  for (UWord line = address / kLineBytes; line <= last; ++line) {
    const ULong touched = (ULong)line * kLineBytes | kind, known = newest[line % kL1Sets];
    if (known != touched && known != (touched | kStore)) put(newest[line % kL1Sets] = touched);
  }
  if (executed - reported >= kLongestGap || accesses[kind] >= kLongestGap) put(kNothing);
}

static void on_time_slice(ThreadId thread, ULong blocks) {
  stop_at_limit();
  if (running != thread && announced) put(kNothing);
  running = thread;
}

static void on_fork_in_child(ThreadId thread) {
  VG_(close)(pipe_fd);
  pipe_fd = -1;
}

static void before_call(ThreadId thread, UInt call, UWord* arguments, UInt count) {
  if (call == __NR_execve) report_end(kReplaced);
}

static void after_call(ThreadId thread, UInt call, UWord* arguments, UInt count, SysRes result) {}

// The superblock being built, and its instructions that no statement has counted yet.
typedef struct {
  IRSB* block;
  UWord uncounted;
} Builder;

static void add_count(Builder* out) {
  if (!out->uncounted) return;
  IRExpr* counter = mkIRExpr_HWord((HWord)&executed);
  const IRTemp before = newIRTemp(out->block->tyenv, Ity_I64);
  const IRTemp after = newIRTemp(out->block->tyenv, Ity_I64);
  IRExpr* more = IRExpr_Const(IRConst_U64(out->uncounted));
  addStmtToIRSB(out->block, IRStmt_WrTmp(before, IRExpr_Load(Iend_LE, Ity_I64, counter)));
  addStmtToIRSB(out->block,
                IRStmt_WrTmp(after, IRExpr_Binop(Iop_Add64, IRExpr_RdTmp(before), more)));
  addStmtToIRSB(out->block, IRStmt_Store(Iend_LE, counter, IRExpr_RdTmp(after)));
  out->uncounted = 0;
}

static void add_access(Builder* out, IRExpr* address, UWord size, UWord kind, IRExpr* guard) {
  if (guard) add_count(out);
  IRExpr** arguments =
      mkIRExprVec_3(address, mkIRExpr_HWord(size << 1 | kind), mkIRExpr_HWord(out->uncounted));
  IRDirty* call = unsafeIRDirty_0_N(3, "on_access", VG_(fnptr_to_fnentry)(on_access), arguments);
  if (guard) call->guard = guard;
  addStmtToIRSB(out->block, IRStmt_Dirty(call));
  out->uncounted = 0;
}

static void observe(Builder* out, const IRStmt* statement) {
#define SIZE_OF(value) sizeofIRType(typeOfIRExpr(out->block->tyenv, value))
  if (statement->tag == Ist_IMark) {
    ++out->uncounted;
  } else if (statement->tag == Ist_Exit) {
    add_count(out);
  } else if (statement->tag == Ist_WrTmp && statement->Ist.WrTmp.data->tag == Iex_Load) {
    IRExpr* load = statement->Ist.WrTmp.data;
    add_access(out, load->Iex.Load.addr, SIZE_OF(load), kLoad, NULL);
  } else if (statement->tag == Ist_Store) {
    add_access(out, statement->Ist.Store.addr, SIZE_OF(statement->Ist.Store.data), kStore, NULL);
  } else if (statement->tag == Ist_LoadG) {
    const IRLoadG* load = statement->Ist.LoadG.details;
    IRType widened, loaded;
    typeOfIRLoadGOp(load->cvt, &widened, &loaded);
    add_access(out, load->addr, sizeofIRType(loaded), kLoad, load->guard);
  } else if (statement->tag == Ist_StoreG) {
    const IRStoreG* store = statement->Ist.StoreG.details;
    add_access(out, store->addr, SIZE_OF(store->data), kStore, store->guard);
  } else if (statement->tag == Ist_CAS) {
    const IRCAS* swap = statement->Ist.CAS.details;
    for (UWord kind = kLoad; kind <= kStore; ++kind)
      add_access(out, swap->addr, SIZE_OF(swap->dataLo) * (swap->dataHi ? 2 : 1), kind, NULL);
  } else if (statement->tag == Ist_Dirty && statement->Ist.Dirty.details->mFx != Ifx_None) {
    const IRDirty* helper = statement->Ist.Dirty.details;
    if (helper->mFx != Ifx_Write) add_access(out, helper->mAddr, helper->mSize, kLoad, NULL);
    if (helper->mFx != Ifx_Read) add_access(out, helper->mAddr, helper->mSize, kStore, NULL);
  }
}

static IRSB* instrument(VgCallbackClosure* closure, IRSB* given, const VexGuestLayout* layout,
                        const VexGuestExtents* extents, const VexArchInfo* host, IRType guest_word,
                        IRType host_word) {
  Builder out = {deepCopyIRSBExceptStmts(given), 0};
  Bool in_preamble = True;
  for (Int index = 0; index < given->stmts_used; ++index) {
    in_preamble &= given->stmts[index]->tag != Ist_IMark;
    if (!in_preamble) observe(&out, given->stmts[index]);
    addStmtToIRSB(out.block, given->stmts[index]);
  }
  add_count(&out);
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
  VG_(track_start_client_code)(on_time_slice);
  VG_(atfork)(NULL, NULL, on_fork_in_child);
}

VG_DETERMINE_INTERFACE_VERSION(declare)
