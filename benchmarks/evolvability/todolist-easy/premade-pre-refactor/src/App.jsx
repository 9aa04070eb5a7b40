import { useState } from 'react';

export default function App() {
  const [todos, setTodos] = useState([]);
  const [finished, setFinished] = useState([]);
  const [titles, setTitles] = useState({});
  const [count, setCount] = useState(0);
  const [lastId, setLastId] = useState(0);
  const [text, setText] = useState('');
  const [editId, setEditId] = useState(null);
  const [editText, setEditText] = useState('');

  return (
    <main>
      <h1>To-do list</h1>
      <form
        aria-label="Add task"
        onSubmit={(e) => {
          e.preventDefault();
          if (text.trim() !== '') {
            setTodos([...todos, lastId + 1]);
            setTitles({ ...titles, [lastId + 1]: text.trim() });
            setLastId(lastId + 1);
            setCount(count + 1);
            setText('');
          }
        }}
      >
        <input
          type="text"
          aria-label="New task"
          placeholder="New task"
          autoFocus
          value={text}
          onChange={(e) => setText(e.target.value)}
        />
        <button type="submit">Add</button>
      </form>
      {count === 0 && <p>No tasks yet.</p>}
      {count > 0 && (
        <ul>
          {todos.map((id) => {
            if (editId === id) {
              return (
                <li className="task" key={id}>
                  <form
                    aria-label="Edit task"
                    onSubmit={(e) => {
                      e.preventDefault();
                      if (editText.trim() !== '') {
                        setTitles({ ...titles, [id]: editText.trim() });
                        setEditId(null);
                      }
                    }}
                  >
                    <input
                      type="text"
                      aria-label="Title"
                      placeholder="Title"
                      autoFocus
                      value={editText}
                      onChange={(e) => setEditText(e.target.value)}
                    />
                    <button type="submit">Save</button>
                    <button type="button" onClick={() => setEditId(null)}>Cancel</button>
                  </form>
                </li>
              );
            }
            return (
              <li className="task" key={id}>
                <input
                  type="checkbox"
                  aria-label="Done"
                  checked={false}
                  onChange={() => {
                    setTodos(todos.filter((x) => x !== id));
                    setFinished([...finished, id].sort((a, b) => a - b));
                  }}
                />
                <span className="title">{titles[id]}</span>
                <button
                  type="button"
                  onClick={() => {
                    setEditId(id);
                    setEditText(titles[id]);
                  }}
                >
                  Edit
                </button>
                <button
                  type="button"
                  onClick={() => {
                    setTodos(todos.filter((x) => x !== id));
                    setCount(count - 1);
                  }}
                >
                  Delete
                </button>
              </li>
            );
          })}
          {/* same as above, but for the finished ones */}
          {finished.map((id) => {
            if (editId === id) {
              return (
                <li className="task done" key={id}>
                  <form
                    aria-label="Edit task"
                    onSubmit={(e) => {
                      e.preventDefault();
                      if (editText.trim().length > 0) {
                        setTitles({ ...titles, [editId]: editText.trim() });
                        setEditId(null);
                      }
                    }}
                  >
                    <input
                      type="text"
                      aria-label="Title"
                      placeholder="Title"
                      autoFocus
                      value={editText}
                      onChange={(e) => setEditText(e.target.value)}
                    />
                    <button type="submit">Save</button>
                    <button type="button" onClick={() => setEditId(null)}>Cancel</button>
                  </form>
                </li>
              );
            }
            return (
              <li className="task done" key={id}>
                <input
                  type="checkbox"
                  aria-label="Done"
                  checked={true}
                  onChange={() => {
                    setFinished(finished.filter((x) => x !== id));
                    setTodos([...todos, id].sort((a, b) => a - b));
                  }}
                />
                <span className="title">{titles[id]}</span>
                <button
                  type="button"
                  onClick={() => {
                    setEditId(id);
                    setEditText(titles[id]);
                  }}
                >
                  Edit
                </button>
                <button
                  type="button"
                  onClick={() => {
                    setFinished(finished.filter((x) => x !== id));
                    setCount(count - 1);
                  }}
                >
                  Delete
                </button>
              </li>
            );
          })}
        </ul>
      )}
    </main>
  );
}
