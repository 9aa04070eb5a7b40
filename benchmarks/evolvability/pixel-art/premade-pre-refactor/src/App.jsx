import { useState } from 'react';

export default function App() {
  const [hex, setHex] = useState('#000000');
  const [r, setR] = useState(0);
  const [g, setG] = useState(0);
  const [b, setB] = useState(0);
  // what is on the screen
  const [cells, setCells] = useState(Array(256).fill('#ffffff'));
  // the same, as numbers for the file
  const [reds, setReds] = useState(Array(256).fill(255));
  const [greens, setGreens] = useState(Array(256).fill(255));
  const [blues, setBlues] = useState(Array(256).fill(255));

  return (
    <main>
      <h1>Pixel art</h1>
      <div className="toolbar">
        <input
          type="color"
          aria-label="Colour"
          value={hex}
          onChange={(e) => {
            setHex(e.target.value);
            setR(parseInt(e.target.value.substring(1, 3), 16));
            setG(parseInt(e.target.value.substring(3, 5), 16));
            setB(parseInt(e.target.value.substring(5, 7), 16));
          }}
        />
        <span>RGB {r}, {g}, {b}</span>
      </div>
      <div className="grid" role="img" aria-label="Picture">
        {cells.map((c, i) => (
          <div
            className="cell"
            key={i}
            style={{ background: c }}
            onClick={() => {
              const c2 = [...cells];
              c2[i] = hex;
              setCells(c2);
              const r2 = [...reds];
              r2[i] = r;
              setReds(r2);
              const g2 = [...greens];
              g2[i] = g;
              setGreens(g2);
              const b2 = [...blues];
              b2[i] = b;
              setBlues(b2);
            }}
          />
        ))}
      </div>
      <div className="toolbar">
        <button
          type="button"
          onClick={() => {
            const data = [66, 77, 54, 3, 0, 0, 0, 0, 0, 0, 54, 0, 0, 0];
            data.push(40, 0, 0, 0, 16, 0, 0, 0, 16, 0, 0, 0, 1, 0, 24, 0);
            while (data.length < 54) data.push(0);
            for (let y = 15; y >= 0; y--) {
              for (let x = 0; x < 16; x++) {
                data.push(blues[y * 16 + x]);
                data.push(greens[y * 16 + x]);
                data.push(reds[y * 16 + x]);
              }
            }
            const a = document.createElement('a');
            a.href = URL.createObjectURL(new Blob([new Uint8Array(data)], { type: 'image/bmp' }));
            a.download = 'picture.bmp';
            a.click();
          }}
        >
          Save
        </button>
        <button type="button" onClick={() => document.getElementById('file').click()}>Load</button>
        <input
          id="file"
          type="file"
          accept=".bmp"
          hidden
          onChange={(e) => {
            if (e.target.files.length === 0) return;
            const reader = new FileReader();
            reader.onload = () => {
              const data = new Uint8Array(reader.result);
              if (data.length !== 822 || data[0] !== 66 || data[1] !== 77) {
                alert('That is not a picture saved by this app.');
                return;
              }
              const c2 = [];
              const r2 = [];
              const g2 = [];
              const b2 = [];
              for (let y = 0; y < 16; y++) {
                for (let x = 0; x < 16; x++) {
                  const at = 54 + (15 - y) * 48 + x * 3;
                  b2.push(data[at]);
                  g2.push(data[at + 1]);
                  r2.push(data[at + 2]);
                  c2.push('rgb(' + data[at + 2] + ',' + data[at + 1] + ',' + data[at] + ')');
                }
              }
              setCells(c2);
              setReds(r2);
              setGreens(g2);
              setBlues(b2);
            };
            reader.readAsArrayBuffer(e.target.files[0]);
            e.target.value = '';
          }}
        />
      </div>
    </main>
  );
}
