import TaskList from './TaskList.jsx';
import TitleForm from './TitleForm.jsx';
import useTasks from './useTasks.js';

export default function App() {
  const { tasks, addTask, updateTask, removeTask } = useTasks();

  return (
    <main>
      <h1>To-do list</h1>
      <TitleForm name="Add task" label="New task" submitLabel="Add" onSubmit={addTask} />
      <TaskList tasks={tasks} onUpdate={updateTask} onRemove={removeTask} />
    </main>
  );
}
