import { useRef, useState } from 'react';

/** Owns the tasks, in the order they were added. Every change to them goes through here. */
export default function useTasks() {
  const [tasks, setTasks] = useState([]);
  const nextId = useRef(1);

  function addTask(title) {
    const task = { id: nextId.current++, title, done: false };
    setTasks((current) => [...current, task]);
  }

  function updateTask(id, changes) {
    setTasks((current) => current.map((task) => (task.id === id ? { ...task, ...changes } : task)));
  }

  function removeTask(id) {
    setTasks((current) => current.filter((task) => task.id !== id));
  }

  return { tasks, addTask, updateTask, removeTask };
}
