const fs = require('fs');

const lines = fs.readFileSync(0, 'utf8').split('\n');
const names = [];
const paid = [];
const owed = [];
let failed = false;

for (let i = 0; i < lines.length; i++) {
  if (lines[i].trim() === '') continue;
  const parts = lines[i].trim().split(/ +/);
  if (parts[0] === 'expense') {
    let ok = parts.length >= 4;
    if (ok && !/^[a-z][a-z0-9-]*$/.test(parts[1])) ok = false;
    if (ok && !/^[0-9]+(\.[0-9]{1,2})?$/.test(parts[2])) ok = false;
    const cents = Math.round(Number(parts[2]) * 100);
    if (cents < 1 || cents > 100000000) ok = false;
    for (let j = 3; j < parts.length; j++) {
      if (!/^[a-z][a-z0-9-]*$/.test(parts[j])) ok = false;
      if (parts.indexOf(parts[j], 3) !== j) ok = false;
    }
    if (!ok) {
      console.error('line ' + (i + 1) + ': invalid');
      failed = true;
      continue;
    }
    if (!names.includes(parts[1])) {
      names.push(parts[1]);
      paid.push(0);
      owed.push(0);
    }
    paid[names.indexOf(parts[1])] += cents;
    const each = Math.floor(cents / (parts.length - 3));
    let extra = cents - each * (parts.length - 3);
    for (let j = 3; j < parts.length; j++) {
      if (!names.includes(parts[j])) {
        names.push(parts[j]);
        paid.push(0);
        owed.push(0);
      }
      owed[names.indexOf(parts[j])] += each;
      if (extra > 0) {
        owed[names.indexOf(parts[j])] += 1;
        extra--;
      }
    }
  } else if (parts[0] === 'refund') {
    let ok = parts.length >= 4;
    if (ok && !/^[a-z][a-z0-9-]*$/.test(parts[1])) ok = false;
    if (ok && !/^[0-9]+(\.[0-9]{1,2})?$/.test(parts[2])) ok = false;
    const cents = Math.round(Number(parts[2]) * 100);
    if (cents < 1 || cents > 100000000) ok = false;
    for (let j = 3; j < parts.length; j++) {
      if (!/^[a-z][a-z0-9-]*$/.test(parts[j])) ok = false;
      if (parts.indexOf(parts[j], 3) !== j) ok = false;
    }
    if (!ok) {
      console.error('line ' + (i + 1) + ': invalid');
      failed = true;
      continue;
    }
    if (!names.includes(parts[1])) {
      names.push(parts[1]);
      paid.push(0);
      owed.push(0);
    }
    paid[names.indexOf(parts[1])] -= cents;
    const each = Math.floor(cents / (parts.length - 3));
    let extra = cents - each * (parts.length - 3);
    for (let j = 3; j < parts.length; j++) {
      if (!names.includes(parts[j])) {
        names.push(parts[j]);
        paid.push(0);
        owed.push(0);
      }
      owed[names.indexOf(parts[j])] -= each;
      if (extra > 0) {
        owed[names.indexOf(parts[j])] -= 1;
        extra--;
      }
    }
  } else {
    console.error('line ' + (i + 1) + ': invalid');
    failed = true;
  }
}

for (const name of [...names].sort()) {
  const k = names.indexOf(name);
  if (paid[k] >= owed[k]) {
    console.log(name + ' ' + ((paid[k] - owed[k]) / 100).toFixed(2));
  } else {
    console.log(name + ' -' + ((owed[k] - paid[k]) / 100).toFixed(2));
  }
}
if (failed) process.exitCode = 1;
