// Guards a Node checker that loads the program: the program's code cannot end it with status 0.
const fs = require("fs");
const path = require("path");

const MAY_EXIT = "PROCTOR_PROGRAM_MAY_EXIT";
const EARLY = "\nProctor: the program ended the checker before it had finished\n";
const real = (file) => (fs.existsSync(file) ? fs.realpathSync(file) : file);
const TESTS = `${path.resolve(__dirname, "../../tests")}/`;
const WORKSPACE = `${real(process.env.PROCTOR_WORKSPACE ?? "/sandbox/workspace")}/`;

// The caller is the innermost frame that is not in a library.
function isCalledByProgram() {
  const { prepareStackTrace, stackTraceLimit } = Error;
  Object.assign(Error, { prepareStackTrace: (_, sites) => sites, stackTraceLimit: 100 });
  const files = new Error().stack.map((site) => site.getFileName()?.replace("file://", "") ?? "");
  Object.assign(Error, { prepareStackTrace, stackTraceLimit });
  const isPrograms = (file) => file.startsWith(WORKSPACE) && !file.includes("/node_modules/");
  return isPrograms(files.find((file) => file.startsWith(TESTS) || isPrograms(file)) ?? "");
}

// A script that checks nothing, and ends by loading the program, only launches it.
function onlyLaunches(file) {
  const source = fs.existsSync(file) && fs.statSync(file).isFile() ? fs.readFileSync(file, "utf8").trim() : "";
  const loadsLast = /(^|\n)(await )?(require|import)\(([^()]|\([^()]*\))*\)(\.\w+\(\))?;?$/.test(source);
  return loadsLast && !/assert|expect|throw|\b(exit|test|__dirname)\b|["']\.\.?\//i.test(source);
}

// With --test, each file runs in a child process, which is guarded in its turn.
const script = real(process.argv[1] ?? "");
const isChecker = script.startsWith(TESTS) && !process.execArgv.includes("--test");
if (isChecker && !(MAY_EXIT in process.env)) {
  process.env[MAY_EXIT] = "1"; // the checker itself judges the processes that it starts
  const { reallyExit } = process;
  process.reallyExit = (status) => {
    const isEarly = !(status & 255) && isCalledByProgram() && !onlyLaunches(script);
    if (isEarly) fs.writeSync(2, EARLY);
    reallyExit.call(process, isEarly ? 1 : status);
  };
}
